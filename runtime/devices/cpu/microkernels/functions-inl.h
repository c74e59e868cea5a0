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

#if HWY_TARGET == HWY_AVX3
// 2^(i / 16)
alignas(64) inline constexpr float kSixteenthsOfAnOctave[16] = {
    1,           1.04427378F, 1.09050773F, 1.13878863F, 1.18920712F, 1.24185781F, 1.29683955F, 1.35425555F,
    1.41421356F, 1.47682615F, 1.54221083F, 1.61049033F, 1.68179283F, 1.75625216F, 1.83400809F, 1.91520656F};

// 1 + e^-x. A table has the power's first four bits after the point, so a cubic does for the rest.
HWY_INLINE Vector sigmoid_divisor(Vector x) {
  const Vector rounder = splat(kRounder / 16);
  const Vector bounded = clamp(x, splat(-100), splat(100));
  const Vector shifted = hn::MulAdd(bounded, splat(-1.44269504F), rounder);
  const Vector power = hn::Sub(shifted, rounder);
  const Vector rest = hn::NegMulAdd(power, splat(-1.90465430e-9F), hn::NegMulSub(power, splat(0.693147182F), bounded));
  const Vector series =
      hn::MulAdd(hn::MulAdd(hn::MulAdd(rest, splat(1.0F / 6), splat(0.5F)), rest, splat(1)), rest, splat(1));
  const Vector entry{_mm512_permutexvar_ps(_mm512_castps_si512(shifted.raw), load(kSixteenthsOfAnOctave).raw)};
  return hn::MulAdd(Vector{_mm512_scalef_ps(entry.raw, power.raw)}, series, splat(1));
}
#else
HWY_INLINE Vector sigmoid_divisor(Vector x) { return hn::Add(splat(1), quick_exp(hn::Neg(x))); }
#endif

HWY_INLINE Vector sigmoid(Vector x) { return hn::Div(splat(1), sigmoid_divisor(x)); }
HWY_INLINE Vector silu(Vector x) { return hn::Div(x, sigmoid_divisor(x)); }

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

#if HWY_TARGET == HWY_AVX3
// erfc(x / sqrt(2)) / 2 in 16 pieces, within 9e-8. Piece i is a minimax polynomial in x * kTailPieces - i, whose
// coefficients are a column. One instruction looks up a row.
inline constexpr float kTailPieces = 2.75F;
alignas(64) inline constexpr float kNormalTail[5][16] = {
    {4.99999996e-01F, 3.58064790e-01F, 2.33529456e-01F, 1.37656447e-01F, 7.28975694e-02F, 3.45181709e-02F,
     1.45614746e-02F, 5.45677760e-03F, 1.81240729e-03F, 5.32576435e-04F, 1.38257310e-04F, 3.16714288e-05F,
     6.39598258e-06F, 1.13780214e-06F, 1.78181951e-07F, 0},
    {-1.45069541e-01F, -1.35787863e-01F, -1.11358282e-01F, -8.00124458e-02F, -5.03691743e-02F, -2.77806587e-02F,
     -1.34241974e-02F, -5.68328461e-03F, -2.10800789e-03F, -6.85019425e-04F, -1.95023429e-04F, -4.86428216e-05F,
     -1.06290142e-05F, -2.03471223e-06F, -3.41225615e-07F, 0},
    {-6.08523914e-06F, 8.97746552e-03F, 1.47247518e-02F, 1.58699391e-02F, 1.33206307e-02F, 9.18369507e-03F,
     5.32538705e-03F, 2.63037612e-03F, 1.11504948e-03F, 4.07654261e-04F, 1.28959063e-04F, 3.53834001e-05F,
     8.43511019e-06F, 1.74943404e-06F, 3.15982395e-07F, 0},
    {3.23132276e-03F, 2.58317548e-03F, 1.15558681e-03F, -3.25317475e-04F, -1.22656044e-03F, -1.40422051e-03F,
     -1.11069854e-03F, -6.87868078e-04F, -3.49006918e-04F, -1.48290721e-04F, -5.34272428e-05F, -1.64507065e-05F,
     -4.35183941e-06F, -9.92782179e-07F, -1.95851555e-07F, 0},
    {-7.85344468e-05F, -2.81105773e-04F, -3.98000257e-04F, -3.14993550e-04F, -1.30268706e-04F, 2.95604076e-05F,
     1.02175592e-04F, 1.00408643e-04F, 6.71672263e-05F, 3.48338418e-05F, 1.46872771e-05F, 5.15374445e-06F,
     1.52544493e-06F, 3.84142599e-07F, 8.27864357e-08F, 0}};

// As below.
HWY_INLINE Vector gelu(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector bounded = hn::Min(size, splat(15 / kTailPieces));
  const Vector shifted = hn::MulAdd(bounded, splat(kTailPieces), splat(kRounder));
  const Vector rest = hn::MulSub(bounded, splat(kTailPieces), hn::Sub(shifted, splat(kRounder)));
  const auto coefficient = [&](int power) MXFLOW_INLINE_LAMBDA {
    return Vector{_mm512_permutexvar_ps(_mm512_castps_si512(shifted.raw), load(kNormalTail[power]).raw)};
  };
  Vector tail = coefficient(4);
#pragma GCC unroll 4
  for (int power = 3; power >= 0; --power) tail = hn::MulAdd(tail, rest, coefficient(power));
  return hn::NegMulAdd(bounded, tail, hn::MulAdd(x, splat(0.5F), hn::Mul(size, splat(0.5F))));
}
#else
// x / 2 + |x| / 2 - |x| / 2 * erfc(|x| / sqrt(2)). Minus infinity gives NaN, as in the function's definition.
HWY_INLINE Vector gelu(Vector x) {
  constexpr float kRootOfTwo = 1.41421356F;
  const Vector half = hn::Mul(hn::Abs(x), splat(0.5F));
  const Vector bounded = clamp(half, zero(), splat(kLargestErfArgument / kRootOfTwo));
  const SplitExp tail = split_exp(log_erfc(hn::Mul(bounded, splat(kRootOfTwo))));
  return hn::NegMulAdd(hn::Mul(bounded, power_of_two(tail.power)), tail.fraction(), hn::MulAdd(x, splat(0.5F), half));
}
#endif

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
