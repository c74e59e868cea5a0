// Activations and other functions of one vector. kernels.h states their errors.
#if defined(MXFLOW_KERNELS_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_FUNCTIONS_INL_H
#undef MXFLOW_KERNELS_FUNCTIONS_INL_H
#else
#define MXFLOW_KERNELS_FUNCTIONS_INL_H
#endif

#include "runtime/devices/cpu/microkernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

HWY_INLINE Vector sigmoid(Vector x) { return hn::Div(splat(1), hn::Add(splat(1), quick_exp(hn::Neg(x)))); }

HWY_INLINE Vector silu(Vector x) { return hn::Div(x, hn::Add(splat(1), quick_exp(hn::Neg(x)))); }

HWY_INLINE Vector tanh(Vector x) {
  const Vector below = negative_expm1(hn::Mul(hn::Abs(x), splat(-2)));
  return hn::CopySign(hn::Div(below, hn::Add(below, splat(2))), x);
}

// Beyond this, erfc is below 2e-9.
inline constexpr float kLargestErfArgument = 4.3F;

// log(erfc(x)) from 0 to that bound. The polynomial is a minimax fit, weighted by the relative error of erf.
HWY_INLINE Vector log_erfc(Vector x) {
  Vector sum = hn::MulAdd(x, splat(1.08505274e-4F), splat(-5.61717146e-4F));
  sum = hn::MulAdd(sum, x, splat(-1.03732112e-3F));
  sum = hn::MulAdd(sum, x, splat(1.98135357e-2F));
  sum = hn::MulAdd(sum, x, splat(-0.102946163F));
  sum = hn::MulAdd(sum, x, splat(-0.636603984F));
  sum = hn::MulAdd(sum, x, splat(-1.12837939F));
  return hn::Mul(sum, x);
}

HWY_INLINE Vector erf(Vector x) {
  return hn::CopySign(negative_expm1(log_erfc(clamp(hn::Abs(x), zero(), splat(kLargestErfArgument)))), x);
}

// x / 2 + |x| / 2 - |x| / 2 * erfc(|x| / sqrt(2)). Minus infinity gives NaN, as in the function's definition.
HWY_INLINE Vector gelu(Vector x) {
  constexpr float kRootOfTwo = 1.41421356F;
  const Vector half = hn::Mul(hn::Abs(x), splat(0.5F));
  const Vector bounded = clamp(half, zero(), splat(kLargestErfArgument / kRootOfTwo));
  const SplitExp tail = split_exp(log_erfc(hn::Mul(bounded, splat(kRootOfTwo))));
  return hn::NegMulAdd(hn::Mul(bounded, power_of_two(tail.power)), tail.fraction(), hn::MulAdd(x, splat(0.5F), half));
}

// (1 + tanh(y)) / 2 is the sigmoid of 2y.
HWY_INLINE Vector gelu_tanh(Vector x) {
  const Vector exponent = hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(-0.0713548163F), splat(-1.59576912F)));
  return hn::Div(x, hn::Add(splat(1), quick_exp(exponent)));
}

// log(1 + y) for y from 0 to 1, by the series of 2 atanh(s), where s <= 1/3.
HWY_INLINE Vector small_log1p(Vector y) {
  const Vector s = hn::Div(y, hn::Add(y, splat(2)));
  const Vector square = hn::Mul(s, s);
  Vector sum = splat(2.0F / 13);
#pragma GCC unroll 8
  for (int power = 11; power > 0; power -= 2) sum = hn::MulAdd(sum, square, splat(2.0F / static_cast<float>(power)));
  return hn::Mul(sum, s);
}

HWY_INLINE Vector softplus(Vector x) {
  return hn::Add(hn::Max(x, zero()), small_log1p(quick_exp(hn::Neg(hn::Abs(x)))));
}

// Beside a number 2^13 times as large, x keeps 11 of its 24 bits. Subnormal halves have the least normal one's step.
HWY_INLINE Vector round_to_half(Vector x) {
  const Vector power = hn::Max(hn::And(x, splat(kInfinity)), splat(0x1p-14F));
  const Vector large = hn::Mul(power, splat(0x1.8p13F));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(65520)), hn::CopySign(hn::Sub(hn::Add(x, large), large), x), x);
}

HWY_INLINE Vector leaky_relu(Vector x, Vector slope) { return hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(x, slope), x); }

HWY_INLINE Vector elu(Vector x, Vector alpha) {
  return hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(alpha, negative_expm1(x)), x);
}

HWY_INLINE Vector hard_sigmoid(Vector x, Vector alpha, Vector beta) {
  return clamp(hn::MulAdd(x, alpha, beta), zero(), splat(1));
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
