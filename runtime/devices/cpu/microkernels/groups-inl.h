// Rounding to the accelerator's group BF16, in the bits of the floats themselves.
#if defined(MXFLOW_KERNELS_GROUPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_GROUPS_INL_H
#undef MXFLOW_KERNELS_GROUPS_INL_H
#else
#define MXFLOW_KERNELS_GROUPS_INL_H
#endif

#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

// A vector must hold whole groups.
#if MXFLOW_X86_VECTORS
HWY_INLINE Vector round_group_lanes(Vector x) {
  const hn::RebindToSigned<Tag> tag;
  const auto all = [&](int32_t bits) MXFLOW_INLINE_LAMBDA { return hn::Set(tag, bits); };
  const auto size = hn::BitCast(tag, hn::Abs(x));
  const auto nudged =
      hn::IfThenElse(hn::Gt(size, all(0x7f800000)), hn::Or(size, all(0x400000)), hn::Add(size, all(0x8000)));
  const auto bf16 = hn::And(nudged, all(0x7fff0000));
  const auto exponent = hn::ShiftRight<23>(bf16);
  auto shared = hn::Max(exponent, hn::Reverse2(tag, exponent));
  shared = hn::Max(shared, hn::Reverse4(tag, shared));
  shared = hn::Max(shared, hn::Reverse8(tag, shared));
  // Half of the group's unit, in this lane's bits. A carry out of the significand raises the exponent, as it should.
  const auto distance = hn::Sub(shared, exponent);
  const auto half = hn::Shl(all(0x8000), hn::Min(distance, all(8)));
  const auto dropped = hn::And(hn::Sub(hn::Add(half, half), all(1)), all(0x7fffff));
  const auto rounded = hn::BitCast(Tag(), hn::AndNot(dropped, hn::Add(bf16, half)));
  const auto stays = hn::And(hn::Lt(distance, all(9)), hn::Gt(exponent, all(0)));
  return hn::IfThenElseZero(hn::RebindMask(Tag(), stays), hn::CopySignToAbs(rounded, x));
}

inline void round_groups(const float* x, int64_t rows, int64_t length, float* result) {
  for (int64_t row = 0; row < rows; ++row, x += length, result += length) {
    along_row(length, [&](int64_t i, int64_t lanes)
                          MXFLOW_INLINE_LAMBDA { store(round_group_lanes(load(x + i, lanes)), result + i, lanes); });
  }
}
#else
inline constexpr std::nullptr_t round_groups = nullptr;
#endif

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
