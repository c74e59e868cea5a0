// Running the tools in a test.
#include "tests/tools/programs.h"

#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>
#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>

#include "dfp-format/base/file.h"
#include "tools/inputs/npy.h"

namespace mxflow::tools {

namespace fs = std::filesystem;

std::string onnx_from_text(const std::string& text) {
  onnx::ModelProto model;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &model));
  return model.SerializeAsString();
}

ProgramTest::Outcome ProgramTest::shell(const std::string& command) const {
  const std::string programs = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "bin";
  setenv("MXFLOW_TEST_PROGRAMS", programs.c_str(), 1);
  setenv("MXFLOW_TEST_FOLDER", folder_.path().c_str(), 1);
  const std::string script =
      R"(cd "$MXFLOW_TEST_FOLDER" && PATH="$MXFLOW_TEST_PROGRAMS:$PATH" && ()" + command + ") </dev/null >.out 2>.err";
  const int status = std::system(script.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read(".out"), read(".err")};
}

ProgramTest::Outcome ProgramTest::succeed(const std::string& command) const {
  Outcome outcome = shell(command);
  EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.err;
  return outcome;
}

ProgramTest::Outcome ProgramTest::refuse(const std::string& command, const std::string& cause, int status) const {
  Outcome outcome = shell(command);
  const std::string last = outcome.err.substr(outcome.err.rfind('\n', outcome.err.size() - 2) + 1);
  EXPECT_EQ(outcome.status, status) << command << '\n' << outcome.err;
  EXPECT_TRUE(last.starts_with("mx") && last.find(": error: ") == last.find(':')) << command << '\n' << last;
  EXPECT_PRED2(has, last, cause) << command;
  return outcome;
}

nlohmann::json ProgramTest::report(const std::string& command) const {
  return nlohmann::json::parse(succeed(command + " --json").out);
}

void ProgramTest::compile(const std::string& name, const std::string& text) const {
  folder_.write(name + ".mxir", text);
  succeed("mxcc " + name + ".mxir");
}

void ProgramTest::compile_identity(const std::string& name, const std::string& type) const {
  compile(name, "graph \"" + name + "\" (%x: " + type + ") -> (\"y\") {\n  yield %x\n}\n");
}

std::string ProgramTest::read(const std::string& name) const { return dfp::InputFile(folder_.path(name)).read_all(); }

bool ProgramTest::exists(const std::string& name) const { return fs::exists(folder_.path(name)); }

void ProgramTest::save(const std::string& name, const Tensor& tensor) const {
  fs::create_directories(fs::path(folder_.path(name)).parent_path());
  write_npy(folder_.path(name), tensor);
}

Tensor ProgramTest::load(const std::string& name) const { return read_npy(folder_.path(name)); }

}  // namespace mxflow::tools
