// Rules of converting between floats and quantised integers.
#include "dfp-format/core/ops/quantization.h"

#include <cmath>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

bool may_be_per_tensor(const TensorType& parameter) {
  return !parameter.has_rank() || parameter.rank() == 0 || (parameter.rank() == 1 && !conflict(parameter.dim(0), 1));
}

void check_scale(const Granularity& granularity, const TensorType& x, const TensorType& scale) {
  const int64_t block = granularity.block_size;
  if (block < 0 || block > kMaxElements) invalid("a block size of {} is out of range", block);
  if (may_be_per_tensor(scale) || !x.has_rank()) return;
  const int64_t axis = normalize_axis(granularity.axis, x.rank());
  Dims shape{x.dim(axis)};
  if (block > 0) {
    shape = *x.shape;
    shape[axis] = shape[axis].is_number() ? Dim((shape[axis].number() + block - 1) / block) : Dim();
  }
  if (!compatible(scale, {scale.element, shape})) {
    invalid("along axis {} of {}, the scale must be one element or have the shape {}, not {}", axis, to_string(x),
            to_string(shape), to_string(*scale.shape));
  }
}

void check_parameters(const Operands& operands, const Granularity& granularity, ElementType stored) {
  if (!is_integer(stored) || size_of(stored) > 4) {
    invalid("a quantised type must be an integer of up to 32 bits, not {}", name_of(stored));
  }
  operands.require_float(1);
  const TensorType& scale = operands.type(1);
  check_scale(granularity, operands.type(0), scale);
  if (!operands.has(2)) return;
  operands.require_element(2, stored, "the zero point");
  const TensorType& zero_point = operands.type(2);
  if (!compatible(zero_point, {stored, scale.shape}) && !(may_be_per_tensor(scale) && may_be_per_tensor(zero_point))) {
    invalid("the zero point is {}, but the scale is {}", to_string(zero_point), to_string(scale));
  }
}

}  // namespace

Unary snap_like(ElementType bytes, float scale, int64_t zero_point) {
  return {UnaryFunction::kSnap, scale, static_cast<float>((bytes == ElementType::kInt8 ? INT8_MIN : 0) - zero_point)};
}

bool is_per_tensor(const TensorType& parameter) { return parameter.shape == Dims() || parameter.shape == Dims{1}; }

Types Quantize::infer(const Operands& operands) const {
  operands.require_same_element(0, 1);
  check_parameters(operands, granularity, to);
  return {{to, operands.type(0).shape}};
}

double Quantize::flops(const Operands& /*operands*/, const Types& results) const {
  return 2 * static_cast<double>(results[0].element_count());
}

Types Dequantize::infer(const Operands& operands) const {
  check_parameters(operands, granularity, operands.type(0).element);
  return {{operands.type(1).element, operands.type(0).shape}};
}

double Dequantize::flops(const Operands& /*operands*/, const Types& results) const {
  return 2 * static_cast<double>(results[0].element_count());
}

std::pair<float, uint8_t> DynamicRange::levels(float low, float high) {
  const float scale = high == low ? 1 : (high - low) / UINT8_MAX;
  return {scale, convert_element<uint8_t>(std::rint(static_cast<double>(-low / scale)))};
}

Types DynamicRange::infer(const Operands& operands) const {
  operands.require_element(0, ElementType::kFloat32, "the input");
  return {{ElementType::kFloat32, Dims()}, {ElementType::kUint8, Dims()}};
}

double DynamicRange::flops(const Operands& operands, const Types& /*results*/) const {
  return 2 * static_cast<double>(operands.type(0).element_count());
}

std::vector<OpInfo> quantization_ops() {
  return {describe<Quantize>(), describe<Dequantize>(), describe<DynamicRange>()};
}

}  // namespace mxflow::dfp
