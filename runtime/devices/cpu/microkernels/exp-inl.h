// The exponential function on vectors.
#if defined(MXFLOW_KERNELS_EXP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_EXP_INL_H
#undef MXFLOW_KERNELS_EXP_INL_H
#else
#define MXFLOW_KERNELS_EXP_INL_H
#endif

#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

// e^x = 2^power * (1 + rest * slope), with |rest| <= 0.35 and the slope near 1.
struct SplitExp {
  hn::Vec<hn::RebindToSigned<Tag>> power;
  Vector rest;
  Vector slope;

  HWY_INLINE Vector fraction() const { return hn::MulAdd(slope, rest, splat(1.0F)); }
};

HWY_INLINE SplitExp split_exp(Vector x) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves that integer in the low bits.
  const Vector rounder = splat(12582912.0F);
  const Vector shifted = hn::MulAdd(x, splat(1.44269504F), rounder);
  const Vector power = hn::Sub(shifted, rounder);
  // ln 2 in two parts. The first is short, so that its product with `power` is exact even without a fused multiply-add.
  const Vector rest = hn::NegMulAdd(power, splat(3.19461849e-5F), hn::NegMulAdd(power, splat(0.693115234375F), x));
  // Taylor's series. With |rest| <= 0.35, the first term left out is 1.2e-7.
  Vector sum = hn::MulAdd(rest, splat(1.0F / 720), splat(1.0F / 120));
  sum = hn::MulAdd(sum, rest, splat(1.0F / 24));
  sum = hn::MulAdd(sum, rest, splat(1.0F / 6));
  sum = hn::MulAdd(sum, rest, splat(0.5F));
  sum = hn::MulAdd(sum, rest, splat(1.0F));
  const hn::RebindToSigned<Tag> integers;
  return {hn::Sub(hn::BitCast(integers, shifted), hn::BitCast(integers, rounder)), rest, sum};
}

// Gives 0 for a power of -127, and infinity for 128.
HWY_INLINE Vector power_of_two(hn::Vec<hn::RebindToSigned<Tag>> power) {
  return hn::BitCast(Tag(), hn::ShiftLeft<23>(hn::Add(power, hn::Set(hn::RebindToSigned<Tag>(), 127))));
}

// Over the whole range of floats. Scaling in two steps reaches the subnormal results and the largest ones.
HWY_INLINE Vector exp(Vector x) {
  const SplitExp parts = split_exp(clamp(x, splat(-110.0F), splat(90.0F)));
  const auto half = hn::ShiftRight<1>(parts.power);
  return hn::Mul(hn::Mul(parts.fraction(), power_of_two(half)), power_of_two(hn::Sub(parts.power, half)));
}

// The same, but 0 below -87.7 and infinite above 88.4, which makes no difference to a sigmoid or a softmax.
HWY_INLINE Vector quick_exp(Vector x) {
  const SplitExp parts = split_exp(clamp(x, splat(-88.0F), splat(88.7F)));
  return hn::Mul(parts.fraction(), power_of_two(parts.power));
}

// e^x - 1 for x <= 0, which keeps its digits near 0.
HWY_INLINE Vector negative_expm1(Vector x) {
  const SplitExp parts = split_exp(clamp(x, splat(-30.0F), zero()));
  const Vector scale = power_of_two(parts.power);
  return hn::MulAdd(hn::Mul(parts.rest, parts.slope), scale, hn::Sub(scale, splat(1.0F)));
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
