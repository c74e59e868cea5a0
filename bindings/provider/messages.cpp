// ONNX Runtime's attributes and tensors as ONNX's messages.
#include "bindings/provider/messages.h"

#include <algorithm>

#include "dfp-format/base/fail.h"

namespace mxflow::provider {
namespace {

using onnx::AttributeProto;

template <class T>
std::vector<T> read_list(const Host& host, const OrtOpAttr* attribute, OrtOpAttrType type) {
  size_t bytes = 0;
  // Asking for the size counts as a failure to read.
  host->ReleaseStatus(host->ReadOpAttr(attribute, type, nullptr, 0, &bytes));
  std::vector<T> list(bytes / sizeof(T));
  if (bytes > 0) host.check(host->ReadOpAttr(attribute, type, list.data(), bytes, &bytes));
  return list;
}

template <class T>
T read_number(const Host& host, const OrtOpAttr* attribute, OrtOpAttrType type) {
  T number{};
  host.get<size_t>(&OrtApi::ReadOpAttr, attribute, type, &number, sizeof number);
  return number;
}

// Each ends with a zero.
void add_strings(const std::vector<char>& joined, AttributeProto& proto) {
  for (auto start = joined.begin(); start != joined.end();) {
    const auto end = std::find(start, joined.end(), '\0');
    proto.add_strings(std::string(start, end));
    start = end == joined.end() ? end : end + 1;
  }
}

void copy_tensor(const Host& host, const OrtOpAttr* attribute, onnx::TensorProto& proto) {
  const Owned<OrtValue> tensor(host.get<OrtValue*>(&OrtApi::OpAttr_GetTensorAttributeAsOrtValue, attribute),
                               host->ReleaseValue);
  const std::span<const std::byte> bytes = describe_tensor(host, tensor.get(), proto);
  if (!bytes.empty()) proto.set_raw_data(bytes.data(), bytes.size());
}

// Returns its kind.
AttributeProto::AttributeType copy_contents(const Host& host, const OrtOpAttr* attribute, AttributeProto& proto) {
  switch (const auto type = host.get<OrtOpAttrType>(&OrtApi::OpAttr_GetType, attribute)) {
    case ORT_OP_ATTR_INT:
      proto.set_i(read_number<int64_t>(host, attribute, type));
      return AttributeProto::INT;
    case ORT_OP_ATTR_FLOAT:
      proto.set_f(read_number<float>(host, attribute, type));
      return AttributeProto::FLOAT;
    case ORT_OP_ATTR_INTS:
      for (const int64_t number : read_list<int64_t>(host, attribute, type)) proto.add_ints(number);
      return AttributeProto::INTS;
    case ORT_OP_ATTR_FLOATS:
      for (const float number : read_list<float>(host, attribute, type)) proto.add_floats(number);
      return AttributeProto::FLOATS;
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> text = read_list<char>(host, attribute, type);
      proto.set_s(std::string(text.begin(), text.end()));
      return AttributeProto::STRING;
    }
    case ORT_OP_ATTR_STRINGS:
      add_strings(read_list<char>(host, attribute, type), proto);
      return AttributeProto::STRINGS;
    case ORT_OP_ATTR_TENSOR:
      copy_tensor(host, attribute, *proto.mutable_t());
      return AttributeProto::TENSOR;
    default:
      unsupported("ONNX Runtime does not show its kind");
  }
}

}  // namespace

std::span<const std::byte> describe_tensor(const Host& host, const OrtValue* tensor, onnx::TensorProto& proto) {
  std::vector<int64_t> sizes;
  proto.set_data_type(host.describe(tensor, sizes));
  if (proto.data_type() == onnx::TensorProto::STRING) unsupported("it holds strings");
  proto.mutable_dims()->Assign(sizes.begin(), sizes.end());
  return {static_cast<const std::byte*>(host.get<const void*>(&OrtApi::GetTensorData, tensor)),
          host.get<size_t>(&OrtApi::GetTensorSizeInBytes, tensor)};
}

void add_attributes(const Host& host, const OrtNode* node, onnx::NodeProto& proto) {
  std::map<std::string, const OrtOpAttr*> attributes;
  for (const auto* one : host.list<OrtOpAttr>(&OrtApi::Node_GetNumAttributes, &OrtApi::Node_GetAttributes, node)) {
    attributes[host.get<const char*>(&OrtApi::OpAttr_GetName, one)] = one;
  }
  for (const auto& [name, attribute] : attributes) {
    AttributeProto& copy = *proto.add_attribute();
    copy.set_name(name);
    with_context([&] { return "attribute " + quote(name); },
                 [&] { copy.set_type(copy_contents(host, attribute, copy)); });
  }
}

}  // namespace mxflow::provider
