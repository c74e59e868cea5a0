// The vector type, and loads and stores of part of one. Like every -inl.h, it is compiled once for each target.
#if defined(MXFLOW_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_VECTOR_INL_H
#undef MXFLOW_KERNELS_VECTOR_INL_H
#else
#define MXFLOW_KERNELS_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>

#include "runtime/devices/cpu/microkernels/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;
inline constexpr int64_t kLanes = hn::MaxLanes(Tag());

// The accumulators, one row of weights and one input must fit the register file: 12 + 2 + 1 of AVX2's 16 vectors, and
// 24 + 4 + 1 of the 32 that AVX-512 and NEON have. More rows would run out of registers for the input pointers.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;

// How many vectors a loop takes at once, where each needs a chain of dependent steps.
inline constexpr int kTogether = 4;

#undef MXFLOW_X86_VECTORS
#define MXFLOW_X86_VECTORS (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)

#undef MXFLOW_INLINE_LAMBDA
#define MXFLOW_INLINE_LAMBDA __attribute__((always_inline)) HWY_ATTR

HWY_INLINE Vector zero() { return hn::Zero(Tag()); }
HWY_INLINE Vector splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vector load(const float* source) { return hn::LoadU(Tag(), source); }
HWY_INLINE void store(Vector value, float* target) { hn::StoreU(value, Tag(), target); }

// The first `count` lanes, or all if there are fewer lanes than that. The others are zero.
HWY_INLINE Vector load(const float* source, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return load(source);
#if MXFLOW_X86_VECTORS && !HWY_IS_ASAN
  return hn::MaskedLoad(hn::FirstN(Tag(), count), Tag(), source);
#else
  float lanes[kLanes] = {};
  for (int64_t lane = 0; lane < count; ++lane) lanes[lane] = source[lane];
  return load(lanes);
#endif
}

HWY_INLINE void store(Vector value, float* target, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) {
    store(value, target);
    return;
  }
#if MXFLOW_X86_VECTORS && !HWY_IS_ASAN
  hn::BlendedStore(value, hn::FirstN(Tag(), count), Tag(), target);
#else
  float lanes[kLanes];
  store(value, lanes);
  for (int64_t lane = 0; lane < count; ++lane) target[lane] = lanes[lane];
#endif
}

// Calls `visit(offset, lanes)` for the whole vectors of a row, and then for the rest.
template <class Visit>
HWY_INLINE void along_row(int64_t length, const Visit& visit) {
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) visit(i, kLanes);
  if (i < length) visit(i, length - i);
}

// sum += a * b, in the register that holds the sum. Given the intrinsic, GCC shuffles an unrolled loop's sums among
// the registers until some spill.
HWY_INLINE void accumulate(Vector& sum, Vector a, Vector b) {
#if MXFLOW_X86_VECTORS
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// The same for a factor in memory that serves only once. AVX-512 then needs no instruction to spread it over the lanes.
HWY_INLINE void accumulate_scaled(Vector& sum, const float& factor, Vector b) {
#if HWY_TARGET == HWY_AVX3 && !HWY_IS_ASAN
  asm volatile("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(sum.raw) : "v"(b.raw), "m"(factor));
#else
  accumulate(sum, splat(factor), b);
#endif
}

// What lies `floats` further on, which may be beyond the array, where a pointer may not go.
HWY_INLINE void prefetch_beyond(const float* start, int64_t floats) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + floats * sizeof(float)));
}

// Hides where an address or offset came from. Otherwise the compiler works out all of an unrolled loop's addresses
// ahead and keeps them on the stack, when one addition each would do.
template <class T>
HWY_INLINE void conceal(T& value) {
  asm volatile("" : "+r"(value));
}

// Keeps a NaN in `x`. x86's minimum and maximum do that by giving their second operand.
HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) {
#if MXFLOW_X86_VECTORS
  return hn::Min(high, hn::Max(low, x));
#else
  const Vector raised = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Gt(raised, high), high, raised);
#endif
}

// Adding this to a float of less than 2^22 rounds it to an integer, ties to even, which then stands in its low bits.
inline constexpr float kRounder = 0x1.8p23F;

HWY_INLINE Vector least_if_nan(Vector x) { return hn::IfThenElse(hn::IsNaN(x), splat(-kInfinity), x); }

// The nearest of the 256 integers from `lowest` on.
HWY_INLINE Vector nearest_level(Vector x, Vector lowest) {
  return hn::Sub(hn::Add(clamp(x, lowest, hn::Add(lowest, splat(UINT8_MAX))), splat(kRounder)), splat(kRounder));
}

// In all lanes. Highway's emulated vectors would give a finite number for lanes that are all infinite.
HWY_INLINE Vector greatest_lane(Vector x) {
  return hn::AllTrue(Tag(), hn::Eq(x, splat(-kInfinity))) ? x : hn::MaxOfLanes(Tag(), x);
}
HWY_INLINE Vector least_lane(Vector x) { return hn::Neg(greatest_lane(hn::Neg(x))); }

// A NaN in either operand wins.
HWY_INLINE Vector greater_of(Vector a, Vector b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }
HWY_INLINE Vector lesser_of(Vector a, Vector b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
