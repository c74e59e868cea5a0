// ONNX's numbers for element types.
#include "compiler/importer/data_type.h"

#include <map>

#include "dfp-format/core/elements.h"

namespace mxflow::importer {

ElementType element_type(int64_t data_type) {
  if (const std::optional<ElementType> type = dfp::element_type_numbered(data_type)) return *type;
  if (data_type <= 0) invalid("the element type is undefined");
  // Listed here because the oldest ONNX headers that mxflow builds with end at 16.
  static const std::map<int64_t, std::string_view> names{
      {8, "string"},      {14, "complex64"},      {15, "complex128"}, {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"},
      {19, "float8e5m2"}, {20, "float8e5m2fnuz"}, {21, "uint4"},      {22, "int4"},         {23, "float4e2m1"},
      {24, "float8e8m0"}, {25, "uint2"},          {26, "int2"},
  };
  const auto found = names.find(data_type);
  unsupported("element type {} is not supported", found != names.end() ? found->second : std::to_string(data_type));
}

std::optional<ElementType> four_bit_holder(int64_t data_type) {
  if (data_type == 21) return ElementType::kUint8;
  return data_type == 22 ? std::optional(ElementType::kInt8) : std::nullopt;
}

void refuse_four_bits(ElementType holder) {
  unsupported(
      "element type {} is not supported, but for weights and for what lies between QuantizeLinear and DequantizeLinear",
      holder == ElementType::kInt8 ? "int4" : "uint4");
}

}  // namespace mxflow::importer
