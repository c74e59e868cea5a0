// ONNX's own backend tests. A case passes, or is refused as expected_refusals.txt says, or is listed here.
#include <onnx/onnx-data_pb.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "compiler/importer/tensor_proto.h"
#include "dfp-format/base/file.h"
#include "mxflow/compiler.h"
#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {
namespace {

namespace fs = std::filesystem;

// In ONNX 1.12, the data of these cases has another shape than their own models declare. That of the last was made
// with an epsilon of 0.01, which its model does not state.
constexpr std::array kBrokenCases{"test_castlike_BFLOAT16_to_FLOAT_expanded",
                                  "test_castlike_FLOAT_to_BFLOAT16_expanded", "test_castlike_BFLOAT16_to_FLOAT",
                                  "test_castlike_FLOAT_to_BFLOAT16", "test_adam_multiple"};

// The first two align the corners to a fractional size, where ONNX's own text, PyTorch and ONNX Runtime take the
// output's. The others print NumPy's shortest digits, where ONNX Runtime prints eight.
constexpr std::array kDifferingCases{"test_resize_downsample_scales_linear_align_corners",
                                     "test_resize_downsample_scales_cubic_align_corners", "test_cast_FLOAT_to_STRING",
                                     "test_castlike_FLOAT_to_STRING", "test_castlike_FLOAT_to_STRING_expanded"};

template <class Message>
Message read_message(const fs::path& path) {
  Message message;
  if (!message.ParseFromString(dfp::InputFile(path.string()).read_all())) invalid("cannot parse {}", path.string());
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

Tensor read_tensor(onnx::TensorProto proto, ElementType type) {
  // Older releases store bfloat16 as uint16, for want of it in NumPy.
  if (type == ElementType::kBfloat16) proto.set_data_type(onnx::TensorProto::BFLOAT16);
  importer::ExternalData none;
  return importer::read_tensor(proto, none);
}

void add_sequence(const onnx::SequenceProto& sequence, ElementType type, Tensors& tensors) {
  std::vector<double> elements;
  dfp::Ints shapes;
  for (const onnx::TensorProto& proto : sequence.tensor_values()) {
    for (const double element : dfp::to_doubles(read_tensor(proto, type).view())) elements.push_back(element);
    for (int axis = 0; axis < 16; ++axis) shapes.push_back(axis < proto.dims_size() ? proto.dims(axis) : -1);
  }
  tensors.push_back(dfp::tensor_from_doubles(type, {std::ssize(elements)}, elements));
  tensors.push_back(ints({sequence.tensor_values_size(), 16}, shapes));
}

void add_strings(const onnx::TensorProto& strings, Tensors& tensors) {
  dfp::Ints lengths;
  std::string text;
  for (const std::string& string : strings.string_data()) {
    lengths.push_back(std::ssize(string));
    text += string;
  }
  tensors.push_back(ints({strings.dims().begin(), strings.dims().end()}, lengths));
  tensors.emplace_back(TensorView{ElementType::kUint8, dfp::Ints{std::ssize(text)}, text.data()});
}

// One file gives all the ports of strings, a sequence or an optional.
Tensors read_tensors(const fs::path& folder, std::string_view prefix, const std::vector<Port>& ports) {
  Tensors tensors;
  for (int number = 0; tensors.size() < ports.size(); ++number) {
    const fs::path file = folder / fmt::format("{}_{}.pb", prefix, number);
    const Port& port = ports[tensors.size()];
    if (port.name.ends_with("#lengths")) {
      add_strings(read_message<onnx::TensorProto>(file), tensors);
      continue;
    }
    const bool is_sequence = port.name.ends_with("#elements");
    const size_t next = tensors.size() + (is_sequence ? 2 : 1);
    if (next == ports.size() || !ports[next].name.ends_with("#present")) {
      is_sequence ? add_sequence(read_message<onnx::SequenceProto>(file), port.type, tensors)
                  : tensors.push_back(read_tensor(read_message<onnx::TensorProto>(file), port.type));
      continue;
    }
    const auto optional = read_message<onnx::OptionalProto>(file);
    if (is_sequence) {
      add_sequence(optional.sequence_value(), port.type, tensors);
    } else if (optional.has_tensor_value()) {
      tensors.push_back(read_tensor(optional.tensor_value(), port.type));
    } else {
      dfp::Ints shape;
      for (const Dimension& size : port.shape.value_or(std::vector<Dimension>())) {
        shape.push_back(size.size.value_or(0));
      }
      tensors.push_back(random_tensor(port.type, shape, 1));
    }
    tensors.push_back(dfp::tensor_from_ints(ElementType::kBool, {},
                                            dfp::Ints{optional.has_tensor_value() || optional.has_sequence_value()}));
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
      const double allowed = tolerance(folder.filename().string(), expected[index].type());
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
  for (const char* name : kDifferingCases) folders.erase(fs::path(ONNX_TEST_DATA) / "node" / name);
  const std::map<std::string, std::string> refusals = expected_refusals();
  ASSERT_GT(folders.size(), refusals.size());
  for (const fs::path& folder : folders) {
    SCOPED_TRACE(folder.string());
    const auto refusal = refusals.find(folder.filename().string());
    if (refusal != refusals.end()) {
      EXPECT_TRUE(
          fails_as(ErrorKind::kUnsupported, refusal->second, [&] { prepare(folder.string() + "/model.onnx"); }));
    } else {
      EXPECT_NO_THROW(check_data_sets(folder, prepare(folder.string() + "/model.onnx"), device));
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
