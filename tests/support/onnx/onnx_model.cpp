// Building ONNX models in tests, by way of protobuf's text format.
#include "tests/support/onnx/onnx_model.h"

#include <google/protobuf/text_format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <onnx/onnx_pb.h>

#include <stdexcept>
#include "compiler/passes/passes.h"
#include "tests/support/seeds.h"

namespace mxflow::test {
namespace {

using llvm::StringRef;

// The trimmed parts. Empty text has none.
Texts split(StringRef text, char separator) {
  llvm::SmallVector<StringRef> parts;
  if (!text.trim().empty()) text.trim().split(parts, separator);
  Texts result;
  for (const StringRef part : parts) result.push_back(part.trim().str());
  return result;
}

struct TensorText {
  explicit TensorText(StringRef text)
      : type(text.front() == '[' ? ElementType::kFloat32 : dfp::element_type_named(text.split('[').first).value()),
        dims(split(text.split('[').second.split(']').first, ',')),
        elements(split(text.split(']').second, ' ')) {}

  ElementType type;
  Texts dims;
  Texts elements;
};

Tensor parse_tensor(const std::string& text) {
  const TensorText parts(text);
  dfp::Ints shape;
  for (const std::string& dim : parts.dims) shape.push_back(std::stoll(dim));
  dfp::Ints integers;
  std::vector<double> reals;
  for (const std::string& element : parts.elements) {
    dfp::is_float(parts.type) ? reals.push_back(std::stod(element)) : integers.push_back(std::stoll(element));
  }
  return dfp::is_float(parts.type) ? dfp::tensor_from_doubles(parts.type, shape, reals)
                                   : dfp::tensor_from_ints(parts.type, shape, integers);
}

std::string attribute_fields(StringRef text) {
  const auto [name, value] = text.split('=');
  const bool is_real = value.contains('.');
  const char* fields = is_real ? "type: FLOAT f" : "type: INT i";
  if (value.empty() || std::isalpha(value.front()) != 0) {
    return fmt::format("name: '{}' type: STRING s: '{}'", name.str(), value.str());
  }
  if (value.front() == '[') fields = is_real ? "type: FLOATS floats" : "type: INTS ints";
  return fmt::format("name: '{}' {}: {}", name.str(), fields, value.str());
}

}  // namespace

Tensors tensors(const Texts& texts) {
  Tensors result;
  for (const std::string& text : texts) result.push_back(parse_tensor(text));
  return result;
}

OnnxModel::OnnxModel(int64_t opset) : model_(fmt::format("ir_version: 8 opset_import {{ version: {} }}", opset)) {}

OnnxModel& OnnxModel::input(const std::string& name, const std::string& type) {
  const TensorText parts(type);
  std::string shape;
  for (const std::string& dim : parts.dims) {
    shape += dim == "?"                  ? "dim {}"
             : std::isalpha(dim[0]) != 0 ? "dim { dim_param: '" + dim + "' }"
                                         : "dim { dim_value: " + dim + " }";
  }
  return graph(fmt::format("input {{ name: '{}' type {{ tensor_type {{ elem_type: {} {} }} }} }}", name,
                           static_cast<int>(parts.type), parts.dims == Texts{"*"} ? "" : "shape {" + shape + "}"));
}

OnnxModel& OnnxModel::constant(const std::string& name, const std::string& tensor) {
  const Tensor value = parse_tensor(tensor);
  std::string bytes;
  for (const std::byte byte : value.bytes()) bytes += fmt::format("\\{:03o}", static_cast<int>(byte));
  return graph(fmt::format("initializer {{ name: '{}' data_type: {} dims: {} raw_data: '{}' }}", name,
                           static_cast<int>(value.type()), dfp::to_string(value.shape()), bytes));
}

OnnxModel& OnnxModel::output(const std::string& name) { return graph("output { name: '" + name + "' }"); }

OnnxModel& OnnxModel::node(const std::string& call, const std::string& fields) {
  const auto [outputs, right] = StringRef(call).split('=');
  const auto [op, rest] = right.trim().split('(');
  const auto [inputs, attributes] = rest.split(')');
  const auto [domain, type] = op.contains('.') ? op.rsplit('.') : std::pair(StringRef(), op);
  std::string text = fmt::format("domain: '{}' op_type: '{}' {}", domain.str(), type.str(), fields);
  for (const std::string& name : split(inputs, ',')) text += " input: '" + name + "'";
  for (const std::string& name : split(outputs, ',')) text += " output: '" + name + "'";
  for (const std::string& attribute : split(attributes, ' ')) {
    text += " attribute {" + attribute_fields(attribute) + "}";
  }
  return graph("node {" + text + "}");
}

OnnxModel& OnnxModel::graph(const std::string& fields) {
  graph_ += " " + fields;
  return *this;
}

OnnxModel& OnnxModel::model(const std::string& fields) {
  model_ += " " + fields;
  return *this;
}

std::string OnnxModel::bytes() const {
  onnx::ModelProto proto;
  const std::string text = model_ + " graph {" + graph_ + "}";
  if (!google::protobuf::TextFormat::ParseFromString(text, &proto)) throw std::logic_error("bad test model: " + text);
  std::string bytes = proto.SerializeAsString();
  keep_seed("onnx", bytes);
  return bytes;
}

importer::Imported OnnxModel::import() const { return importer::import_bytes(bytes(), "model"); }

Tensors OnnxModel::run(const Texts& inputs) const { return test::run(*import().graph, tensors(inputs)); }

Tensors OnnxModel::run_optimised(const Texts& inputs) const {
  const importer::Imported imported = import();
  for (const std::string_view name : passes::default_pipeline()) {
    passes::run_pass(passes::find_pass(name), *imported.graph);
  }
  return test::run(*imported.graph, tensors(inputs), "cpu");
}

::testing::AssertionResult fails_as(ErrorKind kind, const std::string& text, const std::function<void()>& body) {
  return fails_with(text, [&] {
    try {
      body();
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), kind) << error.what();
      throw;
    }
  });
}

}  // namespace mxflow::test
