// ONNX's own backend tests. A case passes, or is refused for something outside the supported set; it is never wrong.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "compiler/importer/importer.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/tensor_proto.h"
#include "dfp-format/file.h"
#include "mxflow/compiler.h"
#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

namespace fs = std::filesystem;

// What ONNX 1.12's data gives. It keeps an operator from dropping out of the table unnoticed.
constexpr int kLeastPasses = 222;

// In ONNX 1.12, the data of these cases has another shape than their own models declare.
constexpr std::array kBrokenCases{"test_castlike_BFLOAT16_to_FLOAT_expanded",
                                  "test_castlike_FLOAT_to_BFLOAT16_expanded"};

template <class Message>
Message read_message(const fs::path& path) {
  Message message;
  if (!message.ParseFromString(dfp::InputFile(path).read_all())) invalid("cannot parse {}", path.string());
  return message;
}

bool is_supported_port(const onnx::ValueInfoProto& port) {
  return dfp::element_type_numbered(port.type().tensor_type().elem_type()).has_value();
}

// Decided from the model alone, so that the importer cannot excuse itself.
bool is_supported(const onnx::ModelProto& model) {
  for (const auto& opset : model.opset_import()) {
    if (!importer::is_standard_domain(opset.domain())) continue;
    if (opset.version() < importer::kOldestOpset || opset.version() > importer::kNewestOpset) return false;
  }
  const onnx::GraphProto& graph = model.graph();
  for (const onnx::NodeProto& node : graph.node()) {
    if (importer::find_operator(node.domain(), node.op_type()) == nullptr) return false;
  }
  return std::all_of(graph.input().begin(), graph.input().end(), is_supported_port) &&
         std::all_of(graph.output().begin(), graph.output().end(), is_supported_port);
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

// Older releases made their bfloat16 results by truncating, where the specification rounds.
double tolerance(ElementType type) {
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
      EXPECT_TRUE(near(actual[index], expected[index], tolerance(expected[index].type()))) << "output " << index;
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
  int passes = 0;
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder.string());
    const std::string path = folder / "model.onnx";
    const bool supported = is_supported(read_message<onnx::ModelProto>(path));
    try {
      check_data_sets(folder, prepare(path), device);
      EXPECT_TRUE(supported);
      ++passes;
    } catch (const Error& error) {
      EXPECT_TRUE(!supported && error.kind() == ErrorKind::kUnsupported) << error.what();
    }
  }
  EXPECT_GE(passes, kLeastPasses);
}

TEST(Conformance, UnoptimisedOnReference) {
  check_all_cases("reference", [](const std::string& path) { return load(*importer::import_file(path).graph); });
}

TEST(Conformance, OptimisedOnCpu) {
  check_all_cases("cpu", [](const std::string& path) { return Program::from_bytes(compile({path}).bytes()); });
}

}  // namespace
}  // namespace mxflow::test
