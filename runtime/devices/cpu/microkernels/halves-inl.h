// Conversion between float32 and the two 16-bit floating types.
#if defined(MXFLOW_KERNELS_HALVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_HALVES_INL_H
#undef MXFLOW_KERNELS_HALVES_INL_H
#else
#define MXFLOW_KERNELS_HALVES_INL_H
#endif

#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

using HalfTag = hn::Rebind<uint16_t, Tag>;
using BitsTag = hn::RebindToSigned<Tag>;

// Highway's conversions of float16 know infinities and round to even only where the CPU has them.
#if MXFLOW_X86_VECTORS
struct Float16Format {
  static HWY_INLINE Vector widen(hn::Vec<HalfTag> bits) {
    return hn::PromoteTo(Tag(), hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), bits));
  }
  static HWY_INLINE hn::Vec<HalfTag> narrow(Vector x) {
    return hn::BitCast(HalfTag(), hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag>(), x));
  }
};
#else
struct Float16Format {
  static HWY_INLINE Vector widen(hn::Vec<HalfTag> half) {
    const BitsTag tag;
    const auto bits = hn::PromoteTo(tag, half);
    const auto magnitude = hn::And(bits, hn::Set(tag, 0x7fff));
    // The exponent's bias grows from 15 to 127, and that of an infinity or a NaN as much again.
    const auto rebias = hn::Set(tag, (127 - 15) << 23);
    const auto normal = hn::Add(hn::Add(hn::ShiftLeft<13>(magnitude), rebias),
                                hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(tag, 0x7bff)), rebias));
    const auto subnormal = hn::BitCast(tag, hn::Mul(hn::ConvertTo(Tag(), magnitude), splat(0x1p-24F)));
    return hn::BitCast(Tag(), hn::Or(hn::IfThenElse(hn::Lt(magnitude, hn::Set(tag, 0x400)), subnormal, normal),
                                     hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
  }
};
#endif

struct Bfloat16Format {
  static HWY_INLINE Vector widen(hn::Vec<HalfTag> bits) {
    return hn::BitCast(Tag(), hn::ShiftLeft<16>(hn::PromoteTo(BitsTag(), bits)));
  }
  static HWY_INLINE hn::Vec<HalfTag> narrow(Vector x) {
    const hn::RebindToUnsigned<Tag> tag;
    // A carry out of a NaN's significand would make it a number.
    const auto bits = hn::BitCast(tag, hn::IfThenElse(hn::IsNaN(x), splat(std::numeric_limits<float>::quiet_NaN()), x));
    const auto is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(tag, 1));
    const auto rounded = hn::ShiftRight<16>(hn::Add(bits, hn::Add(is_odd, hn::Set(tag, 0x7fff))));
    return hn::DemoteTo(HalfTag(), hn::BitCast(BitsTag(), rounded));
  }
};

template <class Format>
void widen_halves(const uint16_t* halves, int64_t count, float* result) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(Format::widen(hn::LoadU(HalfTag(), halves + i)), result + i);
  uint16_t rest[kLanes] = {};
  std::copy(halves + i, halves + count, rest);
  store(Format::widen(hn::LoadU(HalfTag(), rest)), result + i, count - i);
}

template <class Format>
void narrow_to_halves(const float* x, int64_t count, uint16_t* result) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(Format::narrow(load(x + i)), HalfTag(), result + i);
  uint16_t rest[kLanes];
  hn::StoreU(Format::narrow(load(x + i, count - i)), HalfTag(), rest);
  std::copy_n(rest, count - i, result + i);
}

inline HalfKernels find_halves(ElementType type) {
  if (type == ElementType::kBfloat16) return {widen_halves<Bfloat16Format>, narrow_to_halves<Bfloat16Format>};
#if MXFLOW_X86_VECTORS
  if (type == ElementType::kFloat16) return {widen_halves<Float16Format>, narrow_to_halves<Float16Format>};
#else
  if (type == ElementType::kFloat16) return {widen_halves<Float16Format>};
#endif
  return {};
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
