// Element-wise functions over blocks of rows.
#if defined(MXFLOW_KERNELS_ELEMENTWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_ELEMENTWISE_INL_H
#undef MXFLOW_KERNELS_ELEMENTWISE_INL_H
#else
#define MXFLOW_KERNELS_ELEMENTWISE_INL_H
#endif

#include "runtime/devices/cpu/microkernels/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

template <dfp::UnaryFunction kFunction>
HWY_INLINE Vector apply(Vector x, [[maybe_unused]] Vector alpha, [[maybe_unused]] Vector beta) {
  using enum dfp::UnaryFunction;
  if constexpr (kFunction == kClamp) return clamp(x, alpha, beta);
  if constexpr (kFunction == kExp) return exp(x);
  if constexpr (kFunction == kSigmoid) return sigmoid(x);
  if constexpr (kFunction == kSilu) return silu(x);
  if constexpr (kFunction == kAbs) return hn::Abs(x);
  if constexpr (kFunction == kNegate) return hn::Neg(x);
  if constexpr (kFunction == kTanh) return tanh(x);
  if constexpr (kFunction == kErf) return erf(x);
  if constexpr (kFunction == kGelu) return gelu(x);
  if constexpr (kFunction == kGeluTanh) return gelu_tanh(x);
  if constexpr (kFunction == kSoftplus) return softplus(x);
  if constexpr (kFunction == kLeakyRelu) return leaky_relu(x, alpha);
  if constexpr (kFunction == kElu) return elu(x, alpha);
  if constexpr (kFunction == kHardSigmoid) return hard_sigmoid(x, alpha, beta);
  if constexpr (kFunction == kHardSwish) return hn::Mul(x, hard_sigmoid(x, splat(1.0F / 6), splat(0.5F)));
  if constexpr (kFunction == kSnap) return hn::Mul(nearest_level(least_if_nan(hn::Div(x, alpha)), beta), alpha);
  if constexpr (kFunction == kRoundToHalf) return round_to_half(x);
  if constexpr (kFunction == kSqrt) return hn::Sqrt(x);
}

template <dfp::BinaryFunction kFunction>
HWY_INLINE Vector apply(Vector a, Vector b) {
  using enum dfp::BinaryFunction;
  if constexpr (kFunction == kAdd) return hn::Add(a, b);
  if constexpr (kFunction == kSubtract) return hn::Sub(a, b);
  if constexpr (kFunction == kMultiply) return hn::Mul(a, b);
  if constexpr (kFunction == kDivide) return hn::Div(a, b);
  if constexpr (kFunction == kMinimum) return lesser_of(a, b);
  if constexpr (kFunction == kMaximum) return greater_of(a, b);
  if constexpr (kFunction == kLeakyRelu) return leaky_relu(a, b);
}

// The longer functions are chains of dependent steps, of which the CPU overlaps too few by itself. So several vectors
// go through them together, and GCC is asked to interleave their steps, which on x86 it otherwise never does.
template <class Function>
#if HWY_COMPILER_GCC && !HWY_COMPILER_CLANG
__attribute__((optimize("schedule-insns")))
#endif
HWY_NOINLINE void
map_block(Matrix x, Block result, Function function) {
  for (int64_t row = 0; row < result.rows; ++row) {
    const float* source = x.data + row * x.row_stride;
    float* target = result.data + row * result.row_stride;
    int64_t i = 0;
    for (; i + kTogether * kLanes <= result.columns; i += kTogether * kLanes) {
      Vector values[kTogether];
#pragma GCC unroll 4
      for (int part = 0; part < kTogether; ++part) values[part] = function(load(source + i + part * kLanes));
#pragma GCC unroll 4
      for (int part = 0; part < kTogether; ++part) store(values[part], target + i + part * kLanes);
    }
    for (; i < result.columns; i += kLanes) {
      store(function(load(source + i, result.columns - i)), target + i, result.columns - i);
    }
  }
}

template <dfp::UnaryFunction kFunction>
void unary_block(const dfp::Unary& op, const Matrix& x, const Block& result) {
  map_block(x, result, [alpha = op.alpha, beta = op.beta](Vector value) MXFLOW_INLINE_LAMBDA {
    return apply<kFunction>(value, splat(alpha), splat(beta));
  });
}

template <dfp::BinaryFunction kFunction>
void binary_block(const Matrix& a, const Matrix& b, const Block& result) {
  const int64_t columns = result.columns;
  const bool a_moves = a.column_stride != 0;
  const bool b_moves = b.column_stride != 0;
  for (int64_t row = 0; row < result.rows; ++row) {
    const float* x = a.data + row * a.row_stride;
    const float* y = b.data + row * b.row_stride;
    float* target = result.data + row * result.row_stride;
    const Vector fixed_x = splat(*x);
    const Vector fixed_y = splat(*y);
    int64_t i = 0;
    if (a_moves && b_moves) {
      for (; i + kLanes <= columns; i += kLanes) store(apply<kFunction>(load(x + i), load(y + i)), target + i);
    } else if (a_moves) {
      for (; i + kLanes <= columns; i += kLanes) store(apply<kFunction>(load(x + i), fixed_y), target + i);
    } else if (b_moves) {
      for (; i + kLanes <= columns; i += kLanes) store(apply<kFunction>(fixed_x, load(y + i)), target + i);
    }
    for (; i < columns; i += kLanes) {
      const int64_t count = columns - i;
      store(apply<kFunction>(a_moves ? load(x + i, count) : fixed_x, b_moves ? load(y + i, count) : fixed_y),
            target + i, count);
    }
  }
}

inline void widen(const uint8_t* bytes, int64_t count, float* result) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto narrow = hn::LoadU(hn::Rebind<uint8_t, Tag>(), bytes + i);
    store(hn::ConvertTo(Tag(), hn::PromoteTo(hn::RebindToSigned<Tag>(), narrow)), result + i);
  }
  for (; i < count; ++i) result[i] = bytes[i];
}

inline UnaryKernel find_unary(dfp::UnaryFunction function) {
  using enum dfp::UnaryFunction;
  // clang-format off
  switch (function) {
    case kClamp: return unary_block<kClamp>;
    case kExp: return unary_block<kExp>;
    case kSigmoid: return unary_block<kSigmoid>;
    case kSilu: return unary_block<kSilu>;
    case kSqrt: return unary_block<kSqrt>;
    case kAbs: return unary_block<kAbs>;
    case kNegate: return unary_block<kNegate>;
    case kTanh: return unary_block<kTanh>;
    case kErf: return unary_block<kErf>;
    case kGelu: return unary_block<kGelu>;
    case kGeluTanh: return unary_block<kGeluTanh>;
    case kSoftplus: return unary_block<kSoftplus>;
    case kLeakyRelu: return unary_block<kLeakyRelu>;
    case kElu: return unary_block<kElu>;
    case kHardSigmoid: return unary_block<kHardSigmoid>;
    case kHardSwish: return unary_block<kHardSwish>;
    case kSnap: return unary_block<kSnap>;
    case kRoundToHalf: return unary_block<kRoundToHalf>;
    default: return nullptr;
  }
  // clang-format on
}

inline BinaryKernel find_binary(dfp::BinaryFunction function) {
  using enum dfp::BinaryFunction;
  // clang-format off
  switch (function) {
    case kAdd: return binary_block<kAdd>;
    case kSubtract: return binary_block<kSubtract>;
    case kMultiply: return binary_block<kMultiply>;
    case kDivide: return binary_block<kDivide>;
    case kMinimum: return binary_block<kMinimum>;
    case kMaximum: return binary_block<kMaximum>;
    case kLeakyRelu: return binary_block<kLeakyRelu>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
