// The element types of 8 bits or fewer that the IR lacks.
#include "compiler/importer/narrow_types.h"

#include <array>
#include <cmath>

#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

using dfp::BinaryFunction;
using ir::Builder;
using ir::Value;

constexpr std::array kNarrowTypes{
    NarrowType{17, "float8e4m3fn", ElementType::kFloat32, 8, 3, 7, 448, true},
    NarrowType{18, "float8e4m3fnuz", ElementType::kFloat32, 8, 3, 8, 240, false},
    NarrowType{19, "float8e5m2", ElementType::kFloat32, 8, 2, 15, 57344, true},
    NarrowType{20, "float8e5m2fnuz", ElementType::kFloat32, 8, 2, 16, 57344, false},
    NarrowType{21, "uint4", ElementType::kUint8, 4},
    NarrowType{22, "int4", ElementType::kInt8, 4},
    NarrowType{23, "float4e2m1", ElementType::kFloat32, 4, 1, 1, 6, true},
    NarrowType{24, "float8e8m0", ElementType::kFloat32, 8, 0, 127, 0x1p127F, false},
    NarrowType{25, "uint2", ElementType::kUint8, 2},
    NarrowType{26, "int2", ElementType::kInt8, 2},
};

constexpr int kFloatFractionBits = 23;

bool has_infinity(const NarrowType& type) { return type.fraction_bits == 2 && type.has_negative_zero; }
bool has_nan(const NarrowType& type) { return type.bits == 8; }
// It has neither a sign nor a zero, and its last code is NaN.
bool is_exponent(const NarrowType& type) { return type.fraction_bits == 0; }

float value_of_code(const NarrowType& type, int code) {
  const int sign = 1 << (type.bits - 1);
  if (!type.is_float()) return static_cast<float>(type.lowest_level() < 0 ? (code ^ sign) - sign : code);
  if (is_exponent(type)) return code == UINT8_MAX ? NAN : std::ldexp(1.0F, code - type.bias);
  const int one = 1 << type.fraction_bits;
  const int exponent = code % sign / one;
  const int fraction = code % one;
  float magnitude = std::ldexp(static_cast<float>(exponent > 0 ? one + fraction : fraction),
                               std::max(exponent, 1) - type.bias - type.fraction_bits);
  if (magnitude > type.greatest) magnitude = has_infinity(type) && fraction == 0 ? INFINITY : NAN;
  if (code < sign) return magnitude;
  return magnitude == 0 && !type.has_negative_zero ? NAN : -magnitude;
}

template <class T>
void decode_codes(const NarrowType& type, const uint8_t* source, std::span<T> target) {
  const int codes = 1 << type.bits;
  std::array<T, UINT8_MAX + 1> values{};
  for (int code = 0; code < codes; ++code) values[code] = static_cast<T>(value_of_code(type, code));
  for (size_t i = 0; i < target.size(); ++i) {
    const size_t bit = i * type.bits;
    target[i] = values[source[bit / 8] >> bit % 8 & (codes - 1)];
  }
}

Value* to_low_bits(Builder& builder, Value* x, const NarrowType& type) {
  if (dfp::is_float(x->type().element)) {
    x = builder.add(dfp::Cast{ElementType::kInt32, true}, {builder.unary(dfp::UnaryFunction::kRound, x)});
  }
  x = builder.cast(x, type.holder);
  x = builder.binary(BinaryFunction::kAnd, x, builder.like(x, (1 << type.bits) - 1));
  if (type.lowest_level() == 0) return x;
  Value* sign = builder.like(x, -type.lowest_level());
  return builder.minus(builder.binary(BinaryFunction::kXor, x, sign), sign);
}

// The sign is dropped.
Value* to_power_of_two(Builder& builder, Value* x, const NarrowType& type, Narrowing narrowing) {
  const double least = std::ldexp(1, -type.bias);
  Value* magnitude = builder.unary(dfp::UnaryFunction::kAbs, x);
  Value* bits = builder.add(dfp::BitCast{ElementType::kUint32}, {magnitude});
  constexpr int kOne = 1 << kFloatFractionBits;
  const int carry = std::array{kOne - 1, 0, kOne / 2}[narrowing.direction];
  bits = builder.binary(BinaryFunction::kAnd, builder.plus(bits, builder.like(bits, carry)),
                        builder.like(bits, UINT8_MAX * kOne));
  Value* y = builder.add(dfp::BitCast{ElementType::kFloat32}, {bits});
  // The least power is subnormal in float32, and its one bit is not to carry.
  y = builder.select(builder.less_or_equal(magnitude, builder.like(x, least)), builder.like(x, least), y);
  y = builder.unary(dfp::UnaryFunction::kClamp, y, static_cast<float>(least),
                    narrowing.saturates ? type.greatest : INFINITY);
  Value* fits = narrowing.saturates
                    ? builder.equal(x, x)
                    : builder.binary(BinaryFunction::kAnd, builder.less_or_equal(builder.like(x, least), magnitude),
                                     builder.less_or_equal(y, builder.like(x, type.greatest)));
  return builder.select(fits, y, builder.like(x, NAN));
}

Value* to_nearest_float(Builder& builder, Value* x, const NarrowType& type, bool saturates) {
  using enum dfp::UnaryFunction;
  if (!has_nan(type)) {
    x = builder.select(builder.equal(x, x), x, builder.like(x, -0.0));
    saturates = true;
  }
  const float bound = saturates ? type.greatest : 2 * type.greatest;
  x = builder.unary(kClamp, x, -bound, bound);
  // Veltkamp's splitting leaves the leading bits.
  Value* shifted = builder.times(x, builder.like(x, std::ldexp(1, kFloatFractionBits - type.fraction_bits) + 1));
  Value* normal = builder.minus(shifted, builder.minus(shifted, x));
  Value* step = builder.like(x, std::ldexp(1, 1 - type.bias - type.fraction_bits));
  Value* subnormal = builder.times(builder.unary(kRound, builder.over(x, step)), step);
  Value* is_small = builder.less(builder.unary(kAbs, x), builder.like(x, std::ldexp(1, 1 - type.bias)));
  Value* y = builder.select(is_small, subnormal, normal);
  if (saturates) return y;
  return builder.select(builder.less(builder.like(x, type.greatest), builder.unary(kAbs, y)),
                        builder.times(y, builder.like(x, has_infinity(type) ? INFINITY : NAN)), y);
}

}  // namespace

Tensor NarrowType::decode(const Tensor& bytes, const dfp::Ints& shape) const {
  const uint8_t* source = bytes.elements<uint8_t>().data();
  Tensor tensor(holder, shape);
  if (is_float()) {
    decode_codes(*this, source, tensor.elements<float>());
  } else {
    decode_codes(*this, source, std::span(reinterpret_cast<int8_t*>(tensor.bytes().data()), tensor.bytes().size()));
  }
  return tensor;
}

Value* NarrowType::convert(Builder& builder, Value* x, Narrowing narrowing) const {
  if (!is_float()) return to_low_bits(builder, x, *this);
  x = builder.cast(x, holder);
  return is_exponent(*this) ? to_power_of_two(builder, x, *this, narrowing)
                            : to_nearest_float(builder, x, *this, narrowing.saturates);
}

std::optional<NarrowType> narrow_type(int64_t data_type) {
  const auto* found = std::ranges::find(kNarrowTypes, data_type, &NarrowType::number);
  return found != kNarrowTypes.end() ? std::optional(*found) : std::nullopt;
}

std::optional<NarrowType> narrow_type(std::string_view name) {
  const auto* found = std::ranges::find(kNarrowTypes, name, &NarrowType::name);
  return found != kNarrowTypes.end() ? std::optional(*found) : std::nullopt;
}

}  // namespace mxflow::importer
