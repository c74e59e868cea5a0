// The functions that a model defines for itself.
#include "compiler/importer/functions.h"

#include <google/protobuf/unknown_field_set.h>

#include "compiler/importer/operator_table.h"

namespace mxflow::importer {
namespace {

// The oldest ONNX headers that mxflow builds with lack these fields, so they are read by number.
constexpr int kFunctionDefaults = 11;
constexpr int kFunctionOverload = 13;
constexpr int kNodeOverload = 8;

std::vector<std::string> strings_in(const google::protobuf::MessageLite& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> strings;
  for (int index = 0; index < fields.field_count(); ++index) {
    const google::protobuf::UnknownField& field = fields.field(index);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      strings.emplace_back(field.length_delimited());
    }
  }
  return strings;
}

std::string overload_of(const google::protobuf::MessageLite& message, int number) {
  const std::vector<std::string> given = strings_in(message, number);
  return given.empty() ? "" : given.back();
}

}  // namespace

// ONNX binds a domain that is imported twice to the higher version.
std::optional<int64_t> standard_opset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  std::optional<int64_t> version;
  for (const onnx::OperatorSetIdProto& opset : imports) {
    if (is_standard_domain(opset.domain()) && version < opset.version()) version = opset.version();
  }
  return version;
}

Functions::Functions(const onnx::ModelProto& model) {
  for (const onnx::FunctionProto& proto : model.functions()) {
    const std::string name = qualified_name(proto.domain(), proto.name());
    Function function{.proto = &proto, .opset = standard_opset(proto.opset_import())};
    for (const std::string& bytes : strings_in(proto, kFunctionDefaults)) {
      if (!function.defaults.emplace_back().ParseFromString(bytes)) {
        invalid("function {} has a damaged default for an attribute", quote(name));
      }
    }
    if (!functions_[name].try_emplace(overload_of(proto, kFunctionOverload), std::move(function)).second) {
      invalid("function {} is defined twice", quote(name));
    }
  }
}

const Function* Functions::find(const onnx::NodeProto& node) const {
  const auto named = functions_.find(qualified_name(node.domain(), node.op_type()));
  if (named == functions_.end()) return nullptr;
  const auto found = named->second.find(overload_of(node, kNodeOverload));
  return found != named->second.end() ? &found->second : nullptr;
}

}  // namespace mxflow::importer
