// Element-wise functions over blocks of rows.
#if defined(MXFLOW_KERNELS_ELEMENTWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_ELEMENTWISE_INL_H
#undef MXFLOW_KERNELS_ELEMENTWISE_INL_H
#else
#define MXFLOW_KERNELS_ELEMENTWISE_INL_H
#endif

#include "runtime/devices/cpu/kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

template <dfp::UnaryFunction kFunction>
HWY_INLINE Vector apply(Vector x, [[maybe_unused]] Vector alpha, [[maybe_unused]] Vector beta) {
  using enum dfp::UnaryFunction;
  if constexpr (kFunction == kClamp) return clamp(x, alpha, beta);
  if constexpr (kFunction == kExp) return exp(x);
  if constexpr (kFunction == kSigmoid) return hn::Div(splat(1), hn::Add(splat(1), quick_exp(hn::Neg(x))));
  if constexpr (kFunction == kSilu) return hn::Div(x, hn::Add(splat(1), quick_exp(hn::Neg(x))));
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
}

template <dfp::UnaryFunction kFunction>
void unary_block(const dfp::Unary& op, const Matrix& x, const Block& result) {
  const Vector alpha = splat(op.alpha);
  const Vector beta = splat(op.beta);
  const int64_t columns = result.columns;
  for (int64_t row = 0; row < result.rows; ++row) {
    const float* source = x.data + row * x.row_stride;
    float* target = result.data + row * result.row_stride;
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) store(apply<kFunction>(load(source + i), alpha, beta), target + i);
    if (i < columns) store(apply<kFunction>(load(source + i, columns - i), alpha, beta), target + i, columns - i);
  }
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

inline void unary(const dfp::Unary& op, const Matrix& x, const Block& result) {
  using enum dfp::UnaryFunction;
  // clang-format off
  switch (op.function) {
    case kClamp: return unary_block<kClamp>(op, x, result);
    case kExp: return unary_block<kExp>(op, x, result);
    case kSigmoid: return unary_block<kSigmoid>(op, x, result);
    case kSilu: return unary_block<kSilu>(op, x, result);
    case kSqrt: return unary_block<kSqrt>(op, x, result);
    default: HWY_ABORT("the function is not tuned");
  }
  // clang-format on
}

inline void binary(dfp::BinaryFunction function, const Matrix& a, const Matrix& b, const Block& result) {
  using enum dfp::BinaryFunction;
  // clang-format off
  switch (function) {
    case kAdd: return binary_block<kAdd>(a, b, result);
    case kSubtract: return binary_block<kSubtract>(a, b, result);
    case kMultiply: return binary_block<kMultiply>(a, b, result);
    case kDivide: return binary_block<kDivide>(a, b, result);
    case kMinimum: return binary_block<kMinimum>(a, b, result);
    case kMaximum: return binary_block<kMaximum>(a, b, result);
    default: HWY_ABORT("the function is not tuned");
  }
  // clang-format on
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
