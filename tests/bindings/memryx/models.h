// The models that the tests of MxAccl and MxAcclMT run.
#pragma once

#include "tests/support/networks.h"
#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {

using Floats = std::vector<float>;

// It swaps the two channels of x, of three pixels, and doubles the new first. Both devices do that exactly.
inline OnnxModel swapper(const std::string& from = "x", const std::string& to = "y") {
  return OnnxModel()
      .input(from, "[batch,2,1,3]")
      .constant("w", "[2,2,1,1] 0 2 1 0")
      .node(to + " = Conv(" + from + ", w)")
      .output(to);
}

class Sdk : public ::testing::TestWithParam<const char*> {
 protected:
  std::string dfp_of(const std::vector<OnnxModel>& models) const {
    std::vector<std::string> paths;
    paths.reserve(models.size());
    for (const OnnxModel& model : models) paths.push_back(write("net" + std::to_string(paths.size()) + ".onnx", model));
    compile(paths).write(folder_.path("program.dfp"));
    return folder_.path("program.dfp");
  }

  std::string write(const std::string& name, const OnnxModel& model) const {
    return folder_.write(name, model.bytes());
  }

  TemporaryFolder folder_;
  ScopedVariable device_{"MXFLOW_DEVICE", GetParam()};
};

inline std::string refusal_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline bool says(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace mxflow::test
