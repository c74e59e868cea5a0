// ONNX's own backend tests. A case passes, or is refused as expected_refusals.txt says; it is never wrong.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "compiler/importer/tensor_proto.h"
#include "dfp-format/file.h"
#include "mxflow/compiler.h"
#include "tests/compiler/importer/onnx_model.h"

namespace mxflow::test {
namespace {

namespace fs = std::filesystem;

// In ONNX 1.12, the data of these cases has another shape than their own models declare.
constexpr std::array kBrokenCases{"test_castlike_BFLOAT16_to_FLOAT_expanded",
                                  "test_castlike_FLOAT_to_BFLOAT16_expanded", "test_castlike_BFLOAT16_to_FLOAT",
                                  "test_castlike_FLOAT_to_BFLOAT16"};

template <class Message>
Message read_message(const fs::path& path) {
  Message message;
  if (!message.ParseFromString(dfp::InputFile(path).read_all())) invalid("cannot parse {}", path.string());
  return message;
}

// For each case's name, a part of the message.
std::map<std::string, std::string> expected_refusals() {
  std::map<std::string, std::string> refusals;
  std::istringstream lines(dfp::InputFile(SOURCE_FOLDER "/tests/compiler/importer/expected_refusals.txt").read_all());
  for (std::string name, message; lines >> name && std::getline(lines >> std::ws, message);) {
    if (!name.starts_with('#')) refusals[name] = message;
  }
  return refusals;
}

Tensors read_tensors(const fs::path& folder, std::string_view prefix, const std::vector<Port>& ports) {
  Tensors tensors;
  importer::ExternalData none;
  for (const Port& port : ports) {
    auto proto = read_message<onnx::TensorProto>(folder / fmt::format("{}_{}.pb", prefix, tensors.size()));
    // Older releases store bfloat16 as uint16, for want of it in NumPy.
    if (port.type == ElementType::kBfloat16) proto.set_data_type(onnx::TensorProto::BFLOAT16);
    tensors.push_back(importer::read_tensor(proto, none));
  }
  return tensors;
}

double tolerance(const std::string& name, ElementType type) {
  // These hold what NumPy's generator drew, so only their types and shapes can be compared.
  const bool drops = name.starts_with("test_training_dropout") && name.find("zero_ratio") == std::string::npos;
  if (drops || name.starts_with("test_bernoulli")) return std::numeric_limits<double>::infinity();
  // Older releases made their windows with a pi of 3.1415, and their bfloat16 results by truncating.
  if (name.find("window") != std::string::npos) return 1e-4;
  // These are written with four decimals.
  if (name.starts_with("test_roialign")) return 1e-4;
  return type == ElementType::kBfloat16 ? 0x1p-7 : type == ElementType::kFloat16 ? 1e-3 : 1e-5;
}

void check_data_sets(const fs::path& folder, const Program& program, const std::string& device) {
  const ModelInfo& model = program.models()[0];
  int data_sets = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.is_directory()) continue;
    const Tensors expected = read_tensors(entry, "output", model.outputs);
    const Tensors actual = run(program, read_tensors(entry, "input", model.inputs), {.device = device});
    ASSERT_FALSE(fs::exists(entry.path() / fmt::format("output_{}.pb", actual.size())));
    for (size_t index = 0; index < expected.size(); ++index) {
      const double allowed = tolerance(folder.filename(), expected[index].type());
      if (std::isinf(allowed)) {
        EXPECT_EQ(dfp::TensorType::of(actual[index]), dfp::TensorType::of(expected[index]));
      } else {
        EXPECT_TRUE(near(actual[index], expected[index], allowed)) << "output " << index;
      }
    }
    ++data_sets;
  }
  EXPECT_GT(data_sets, 0);
}

void check_all_cases(const std::string& device, const std::function<Program(const std::string&)>& prepare) {
  std::set<fs::path> folders;
  for (const char* suite : {"node", "pytorch-converted", "pytorch-operator", "simple"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(fs::path(ONNX_TEST_DATA) / suite)) {
      folders.insert(entry);
    }
  }
  for (const char* name : kBrokenCases) folders.erase(fs::path(ONNX_TEST_DATA) / "node" / name);
  const std::map<std::string, std::string> refusals = expected_refusals();
  ASSERT_GT(folders.size(), refusals.size());
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder.string());
    const auto refusal = refusals.find(folder.filename());
    if (refusal != refusals.end()) {
      EXPECT_TRUE(fails_as(ErrorKind::kUnsupported, refusal->second, [&] { prepare(folder / "model.onnx"); }));
    } else {
      EXPECT_NO_THROW(check_data_sets(folder, prepare(folder / "model.onnx"), device));
    }
  }
}

TEST(Conformance, UnoptimisedOnReference) {
  check_all_cases("reference", [](const std::string& path) {
    return Program::from_bytes(compile({path}, {.passes = std::vector<std::string>()}).bytes());
  });
}

TEST(Conformance, OptimisedOnCpu) {
  check_all_cases("cpu", [](const std::string& path) { return Program::from_bytes(compile({path}).bytes()); });
}

}  // namespace
}  // namespace mxflow::test
