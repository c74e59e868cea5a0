// The register tile for AVX-512's dot products of bfloat16.
#if defined(MXFLOW_KERNELS_BFLOAT16_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_BFLOAT16_PRODUCTS_INL_H
#undef MXFLOW_KERNELS_BFLOAT16_PRODUCTS_INL_H
#else
#define MXFLOW_KERNELS_BFLOAT16_PRODUCTS_INL_H
#endif

#include "runtime/devices/cpu/microkernels/dots-inl.h"
#include "runtime/devices/cpu/microkernels/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
// Meanwhile it fetches the next panel.
template <int kRows>
HWY_NOINLINE void bfloat16_tiles(const Bfloat16Block& block, int64_t first_row, int64_t end) {
  const int64_t words = block.words;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(block.panel) + words * kWordRowBytes;
  const int64_t stride_ahead = std::min<int64_t>(kWordRowBytes * kRows / (end - first_row) + 1, 64);
  for (; first_row < end; first_row += kRows) {
    Vector sums[kRows][kTileVectors];
    const uint16_t* inputs[kRows];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      inputs[row] = block.inputs[first_row + row];
      across_panel([&](int vector) MXFLOW_INLINE_LAMBDA { sums[row][vector] = zero(); });
    }
    for (int64_t word = 0; word < words; ++word) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the weights, where a pointer may not.
      __builtin_prefetch(reinterpret_cast<const void*>(ahead += stride_ahead), 0, 2);
      IntVector weights[kTileVectors];
      across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
        weights[vector] = words_at(block.panel + word * kWordRowBytes, vector);
      });
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const IntVector pair = splat_step(inputs[row] + 2 * word);
#pragma GCC unroll 8
        for (int vector = 0; vector < kTileVectors; ++vector) {
          asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sums[row][vector].raw) : "v"(pair.raw), "v"(weights[vector].raw));
        }
      }
    }
    float* target = block.sums + first_row * kPanelWidth;
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kTileVectors; ++i) store(sums[i / kTileVectors][i % kTileVectors], target + i * kLanes);
  }
}

inline void multiply_bfloat16(const Bfloat16Block& block) {
  const int64_t whole = rows_in_whole_tiles(block.rows);
  if (whole > 0) bfloat16_tiles<kTileRows>(block, 0, whole);
  if (whole < block.rows) bfloat16_tiles<2>(block, whole, block.rows);
}
#else
inline constexpr std::nullptr_t multiply_bfloat16 = nullptr;  // NOLINT(readability-identifier-naming)
#endif

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
