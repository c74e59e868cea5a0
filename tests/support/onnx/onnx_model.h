// Building ONNX models in tests.
//
//   OnnxModel(13).input("x", "[2]").constant("w", "[2] 3 4").node("y = Mul(x, w)").output("y").run({"[2] 1 2"})
//
// A tensor is written "int64[2,1] 7 8", and is float32 if it names no type. The type of an input may have open
// dimensions, "[batch,?,3]", or an open rank, "[*]".
#pragma once

#include <string>
#include <vector>

#include "compiler/importer/importer.h"
#include "tests/support/harness.h"

namespace mxflow::test {

using Texts = std::vector<std::string>;

Tensors tensors(const Texts& texts);

class OnnxModel {
 public:
  explicit OnnxModel(int64_t opset = 13);

  OnnxModel& input(const std::string& name, const std::string& type);
  OnnxModel& constant(const std::string& name, const std::string& tensor);
  OnnxModel& output(const std::string& name);
  // `call` is like "y, z = domain.Op(a, , c) axis=1 alpha=0.5 pads=[1,1] scales=[1.0,2.0] mode=edge". `fields` are
  // more of the NodeProto, in protobuf's text format.
  OnnxModel& node(const std::string& call, const std::string& fields = "");
  // These add fields of the GraphProto and of the ModelProto, in protobuf's text format.
  OnnxModel& graph(const std::string& fields);
  OnnxModel& model(const std::string& fields);

  std::string bytes() const;
  // Under the name "model".
  importer::Imported import() const;
  // On the reference device, without any pass.
  Tensors run(const Texts& inputs = {}) const;
  // On the cpu device, after the usual passes.
  Tensors run_optimised(const Texts& inputs = {}) const;

 private:
  std::string graph_;
  std::string model_;
};

// Succeeds if `body` throws an Error of that kind whose message contains `text`.
::testing::AssertionResult fails_as(ErrorKind kind, const std::string& text, const std::function<void()>& body);

}  // namespace mxflow::test
