// The element types of 8 bits or fewer that the IR lacks.
#include "compiler/importer/narrow_types.h"

#include <array>
#include <cmath>

namespace mxflow::importer {
namespace {

constexpr std::array kNarrowTypes{
    NarrowType{17, "float8e4m3fn", ElementType::kFloat32, 3, 7, 448, true},
    NarrowType{18, "float8e4m3fnuz", ElementType::kFloat32, 3, 8, 240, false},
    NarrowType{19, "float8e5m2", ElementType::kFloat32, 2, 15, 57344, true},
    NarrowType{20, "float8e5m2fnuz", ElementType::kFloat32, 2, 16, 57344, false},
    NarrowType{21, "uint4", ElementType::kUint8},
    NarrowType{22, "int4", ElementType::kInt8},
};

bool has_infinity(const NarrowType& type) { return type.fraction_bits == 2 && type.has_negative_zero; }

float float_of(const NarrowType& type, int code) {
  const int one = 1 << type.fraction_bits;
  const int exponent = (code & INT8_MAX) / one;
  const int fraction = code % one;
  float magnitude = std::ldexp(static_cast<float>(exponent > 0 ? one + fraction : fraction),
                               std::max(exponent, 1) - type.bias - type.fraction_bits);
  if (magnitude > type.greatest) magnitude = has_infinity(type) && fraction == 0 ? INFINITY : NAN;
  if (code <= INT8_MAX) return magnitude;
  return magnitude == 0 && !type.has_negative_zero ? NAN : -magnitude;
}

}  // namespace

Tensor NarrowType::decode(const Tensor& bytes, const dfp::Ints& shape) const {
  const uint8_t* source = bytes.elements<uint8_t>().data();
  Tensor tensor(holder, shape);
  if (is_float()) {
    std::array<float, UINT8_MAX + 1> values{};
    for (int code = 0; code <= UINT8_MAX; ++code) values[code] = float_of(*this, code);
    for (float& element : tensor.elements<float>()) element = values[*source++];
    return tensor;
  }
  const int sign = holder == ElementType::kInt8 ? 8 : 0;
  const std::span<uint8_t> target = tensor.elements<uint8_t>();
  for (size_t i = 0; i < target.size(); ++i) target[i] = ((source[i / 2] >> (i % 2 * 4) & 15) ^ sign) - sign;
  return tensor;
}

ir::Value* NarrowType::round(ir::Builder& builder, ir::Value* x, bool saturates) const {
  using enum dfp::UnaryFunction;
  const float bound = saturates ? greatest : 2 * greatest;
  x = builder.unary(kClamp, x, -bound, bound);
  // Veltkamp's splitting leaves the leading bits.
  constexpr int kFloatFractionBits = 23;
  ir::Value* shifted = builder.times(x, builder.like(x, std::ldexp(1, kFloatFractionBits - fraction_bits) + 1));
  ir::Value* normal = builder.minus(shifted, builder.minus(shifted, x));
  ir::Value* step = builder.like(x, std::ldexp(1, 1 - bias - fraction_bits));
  ir::Value* subnormal = builder.times(builder.unary(kRound, builder.over(x, step)), step);
  ir::Value* is_small = builder.less(builder.unary(kAbs, x), builder.like(x, std::ldexp(1, 1 - bias)));
  ir::Value* y = builder.select(is_small, subnormal, normal);
  if (saturates) return y;
  return builder.select(builder.less(builder.like(x, greatest), builder.unary(kAbs, y)),
                        builder.times(y, builder.like(x, has_infinity(*this) ? INFINITY : NAN)), y);
}

std::optional<NarrowType> narrow_type(int64_t data_type) {
  const auto* found = std::ranges::find(kNarrowTypes, data_type, &NarrowType::number);
  return found != kNarrowTypes.end() ? std::optional(*found) : std::nullopt;
}

void refuse(const NarrowType& type) {
  unsupported("element type {} is not supported, but for weights and for what lies between two conversions", type.name);
}

}  // namespace mxflow::importer
