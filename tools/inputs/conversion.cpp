// Converting a .npy file's elements to the type that a model takes.
#include "tools/inputs/conversion.h"

#include <cmath>

#include "dfp-format/core/tensor_type.h"

namespace mxflow::tools {
namespace {

Tensor convert_floats(const Tensor& source, ElementType type) {
  const std::vector<double> values = dfp::to_doubles(source.view());
  Tensor result = dfp::tensor_from_doubles(type, source.shape(), values);
  const std::vector<double> kept = dfp::to_doubles(result.view());
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isinf(kept[i]) != std::isinf(values[i])) invalid("the value {} does not fit {}", values[i], name_of(type));
  }
  return result;
}

Tensor convert_integers(const Tensor& source, ElementType type) {
  const dfp::Ints values = dfp::to_ints(source.view());
  Tensor result = dfp::tensor_from_ints(type, source.shape(), values);
  const dfp::Ints kept = dfp::to_ints(result.view());
  // As int64, the upper half of uint64 reads as negative.
  const bool from_uint64 = source.type() == ElementType::kUint64;
  const bool sign_changes = from_uint64 || type == ElementType::kUint64;
  for (size_t i = 0; i < values.size(); ++i) {
    if (kept[i] == values[i] && (values[i] >= 0 || !sign_changes)) continue;
    invalid("the value {} does not fit {}",
            from_uint64 ? std::to_string(static_cast<uint64_t>(values[i])) : std::to_string(values[i]), name_of(type));
  }
  return result;
}

}  // namespace

Tensor convert(const Tensor& source, ElementType type) {
  const ElementType from = source.type();
  if (dfp::is_integer(from) && dfp::is_integer(type)) return convert_integers(source, type);
  if (((from == ElementType::kFloat64 || from == ElementType::kFloat16) && type == ElementType::kFloat32) ||
      (from == ElementType::kFloat32 && type == ElementType::kBfloat16)) {
    return convert_floats(source, type);
  }
  invalid("it holds {}, and the model takes {}", name_of(from), name_of(type));
}

}  // namespace mxflow::tools
