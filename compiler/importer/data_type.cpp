// ONNX's numbers for element types.
#include "compiler/importer/data_type.h"

#include <map>

#include "compiler/importer/narrow_types.h"
#include "dfp-format/core/elements.h"

namespace mxflow::importer {

ElementType element_type(int64_t data_type) {
  if (const std::optional<ElementType> type = dfp::element_type_numbered(data_type)) return *type;
  if (data_type <= 0) invalid("the element type is undefined");
  if (const std::optional<NarrowType> narrow = narrow_type(data_type)) refuse(*narrow);
  // Listed here because the oldest ONNX headers that mxflow builds with end at 16.
  static const std::map<int64_t, std::string_view> names{
      {8, "string"},      {14, "complex64"}, {15, "complex128"}, {23, "float4e2m1"},
      {24, "float8e8m0"}, {25, "uint2"},     {26, "int2"},
  };
  const auto found = names.find(data_type);
  unsupported("element type {} is not supported", found != names.end() ? found->second : std::to_string(data_type));
}

}  // namespace mxflow::importer
