// The dot products of bytes and of 16-bit words. Highway has none of these instructions, and as assembly they need no
// target of their own.
#if defined(MXFLOW_KERNELS_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_DOTS_INL_H
#undef MXFLOW_KERNELS_DOTS_INL_H
#else
#define MXFLOW_KERNELS_DOTS_INL_H
#endif

#include "runtime/devices/cpu/microkernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

#undef MXFLOW_ARM_VECTORS
#define MXFLOW_ARM_VECTORS (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)

#undef MXFLOW_VNNI_PREFIX
#if HWY_TARGET == HWY_AVX2
#define MXFLOW_VNNI_PREFIX "%{vex%} "
#else
#define MXFLOW_VNNI_PREFIX ""
#endif

// Those, if a CPU of this target can have them.
constexpr Dots or_none(Dots dots) {
  return MXFLOW_ARM_VECTORS || (MXFLOW_X86_VECTORS && dots == Dots::kMixed) ? dots : Dots::kNone;
}

template <int kBits>
HWY_INLINE void add_products_plainly(IntVector& sum, IntVector bytes, IntVector numbers) {
  for (int low = 0; low < 32; low += kBits) {
    const IntVector byte = hn::And(hn::ShiftRightSame(bytes, low), splat_int(UINT8_MAX));
    sum = hn::Add(sum, hn::Mul(byte, hn::ShiftRight<32 - kBits>(hn::ShiftLeftSame(numbers, 32 - kBits - low))));
  }
}

// Adds to each lane the products of its two words in `bytes`, which are from 0 to 255, and its two signed `numbers`.
template <Dots kDots>
HWY_INLINE void add_word_products(IntVector& sum, IntVector bytes, IntVector numbers) {
#if MXFLOW_X86_VECTORS
  if constexpr (kDots == Dots::kMixed) {
    asm volatile(MXFLOW_VNNI_PREFIX "vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(bytes.raw), "v"(numbers.raw));
  } else {
    decltype(sum.raw) products;
    asm volatile("vpmaddwd %2, %1, %0" : "=v"(products) : "v"(bytes.raw), "v"(numbers.raw));
    asm volatile("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(products));
  }
#elif MXFLOW_ARM_VECTORS
  const int16x8_t a = vreinterpretq_s16_s32(bytes.raw);
  const int16x8_t b = vreinterpretq_s16_s32(numbers.raw);
  sum.raw = vaddq_s32(sum.raw, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
#else
  add_products_plainly<16>(sum, bytes, numbers);
#endif
}

#if MXFLOW_X86_VECTORS
// Each word is the sum of two products of bytes, and saturates.
HWY_INLINE IntVector pair_sums(IntVector bytes, IntVector numbers) {
  IntVector pairs;
  asm volatile("vpmaddubsw %2, %1, %0" : "=v"(pairs.raw) : "v"(bytes.raw), "v"(numbers.raw));
  return pairs;
}

// Each lane becomes the sum of its two signed words.
HWY_INLINE void join_words(IntVector& words) {
#if HWY_TARGET == HWY_AVX2
  // There is no register left for the ones.
  alignas(32) static constexpr std::array<int16_t, 16> kOnes{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  asm volatile("vpmaddwd %1, %0, %0" : "+v"(words.raw) : "m"(kOnes));
#else
  asm volatile("vpmaddwd %1, %0, %0" : "+v"(words.raw) : "v"(splat_int(0x10001).raw));
#endif
}
#endif

// Adds to each lane the products of its four unsigned `bytes` and its four signed `numbers`. With Dots::kSigned both
// are signed. With none, x86 first sums pairs in 16 bits.
template <Dots kDots>
HWY_INLINE void add_byte_products(IntVector& sum, IntVector bytes, IntVector numbers) {
#if MXFLOW_X86_VECTORS
  if constexpr (kDots == Dots::kMixed) {
    asm volatile(MXFLOW_VNNI_PREFIX "vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(bytes.raw), "v"(numbers.raw));
  } else {
    IntVector products = pair_sums(bytes, numbers);
    join_words(products);
    asm volatile("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(products.raw));
  }
#elif MXFLOW_ARM_VECTORS
  if constexpr (kDots == Dots::kMixed) {
    asm(".arch armv8.2-a+dotprod+i8mm\n usdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(bytes.raw), "w"(numbers.raw));
  } else if constexpr (kDots == Dots::kSigned) {
    asm(".arch armv8.2-a+dotprod+i8mm\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(bytes.raw), "w"(numbers.raw));
  } else {
    add_products_plainly<8>(sum, bytes, numbers);
  }
#else
  add_products_plainly<8>(sum, bytes, numbers);
#endif
}

// The rows after the last whole tile take tiles of two, unless a whole one is nearly filled.
constexpr int64_t rows_in_whole_tiles(int64_t rows) { return (rows + 1) / kTileRows * kTileRows; }

HWY_INLINE IntVector splat_step(const void* four_bytes) {
  int32_t step = 0;
  std::memcpy(&step, four_bytes, sizeof step);
  return splat_int(step);
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
