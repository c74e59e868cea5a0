// The register tiles of integer matrix products and convolutions.
#if defined(MXFLOW_KERNELS_INTEGER_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_INTEGER_PRODUCTS_INL_H
#undef MXFLOW_KERNELS_INTEGER_PRODUCTS_INL_H
#else
#define MXFLOW_KERNELS_INTEGER_PRODUCTS_INL_H
#endif

#include "runtime/devices/cpu/microkernels/dots-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

inline constexpr int64_t kStepBytes = 4;

// Runs the tiles that cover the rows from `first_row` to `end`, and meanwhile fetches the weights after the block's.
template <Packing kPacking, Dots kDots, int kRows, int kVectors>
HWY_NOINLINE void integer_tiles(const IntegerGemmBlock& block, int64_t first_row, int64_t end) {
  constexpr int64_t kWidth = kVectors * kLanes;
  const int64_t run_bytes = block.steps * kStepBytes;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(block.weights) + std::ssize(block.tap_offsets) * run_bytes * kWidth;
  const int64_t stride_ahead = std::min(kWidth * kStepBytes * kRows / (end - first_row) + 1, kLineFloats * kStepBytes);
  for (; first_row < end; first_row += kRows) {
    IntVector sums[kRows][kVectors];
    const uint8_t* rows[kRows];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      rows[row] = block.inputs[first_row + row] + block.input_offset;
#pragma GCC unroll 8
      for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] = load_ints(block.start + vector * kLanes);
    }
    const int32_t* weights = block.weights;
    for (const int64_t tap : block.tap_offsets) {
      for (int64_t offset = tap; offset < tap + run_bytes; offset += kStepBytes, weights += kWidth) {
        conceal(offset);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the weights, where a pointer may not.
        __builtin_prefetch(reinterpret_cast<const void*>(ahead += stride_ahead), 0, 2);
        IntVector row_of_weights[kVectors];
#pragma GCC unroll 8
        for (int vector = 0; vector < kVectors; ++vector) row_of_weights[vector] = load_ints(weights + vector * kLanes);
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          IntVector x = splat_step(rows[row] + offset);
          if constexpr (kPacking == Packing::kBytes && kDots == Dots::kSigned) x = hn::Xor(x, splat_int(~0x7f7f7f7f));
#pragma GCC unroll 8
          for (int vector = 0; vector < kVectors; ++vector) {
            if constexpr (kPacking == Packing::kBytes) {
              add_byte_products<kDots>(sums[row][vector], x, row_of_weights[vector]);
            } else {
              add_word_products<kDots>(sums[row][vector], x, row_of_weights[vector]);
            }
          }
        }
      }
    }
    int32_t* target = block.sums + first_row * kWidth;
#pragma GCC unroll 32
    for (int index = 0; index < kRows * kVectors; ++index) {
      store_ints(sums[index / kVectors][index % kVectors], target + index * kLanes);
    }
  }
}

template <Packing kPacking, Dots kDots, int kVectors = kTileVectors>
void integer_gemm(const IntegerGemmBlock& block) {
  if constexpr (kVectors > 1) {
    if (block.columns <= (kVectors - 1) * kLanes) return integer_gemm<kPacking, kDots, kVectors - 1>(block);
  }
  const int64_t whole = rows_in_whole_tiles(block.rows);
  if (whole > 0) integer_tiles<kPacking, kDots, kTileRows, kVectors>(block, 0, whole);
  if (whole < block.rows) integer_tiles<kPacking, kDots, 2, kVectors>(block, whole, block.rows);
}

// Adds one row of the window to a run of outputs. An input is loaded once for all the outputs that it reaches. A byte
// in 32 bits is a pair of words of which the second is 0.
template <Dots kDots, int kWidth, int kStride>
HWY_INLINE void add_line(IntVector (&sums)[kDepthwiseRun], const uint8_t* input, int64_t pitch, const int32_t* weights,
                         int64_t padded_channels) {
  IntVector taps[kWidth];
#pragma GCC unroll 8
  for (int tap = 0; tap < kWidth; ++tap) taps[tap] = load_ints(weights + tap * padded_channels);
#pragma GCC unroll 32
  for (int position = 0; position < (kDepthwiseRun - 1) * kStride + kWidth; ++position, input += pitch) {
    conceal(input);
    const IntVector x = load_bytes(input);
#pragma GCC unroll 8
    for (int tap = 0; tap < kWidth; ++tap) {
      const int distance = position - tap;
      if (distance >= 0 && distance % kStride == 0 && distance / kStride < kDepthwiseRun) {
        add_word_products<kDots>(sums[distance / kStride], x, taps[tap]);
      }
    }
  }
}

// A kWidth of 1 serves any window, a tap at a time.
template <Dots kDots, int kWidth, int kStride>
HWY_NOINLINE void integer_depthwise_runs(IntegerDepthwiseRow row) {
  const int64_t padded = (row.channels + kLanes - 1) / kLanes * kLanes;
  const int64_t pitch = row.channels * (kWidth == 1 ? row.stride : 1);
  for (int64_t first = 0; first < row.outputs; first += kDepthwiseRun) {
    for (int64_t channel = 0; channel < padded; channel += kLanes) {
      IntVector sums[kDepthwiseRun];
#pragma GCC unroll 8
      for (IntVector& sum : sums) sum = load_ints(row.start + channel);
      const uint8_t* input = row.input + first * row.stride * row.channels + channel;
      const int32_t* weights = row.weights + channel;
      for (const int64_t line : row.line_offsets) {
        for (int64_t tap = 0; tap < (kWidth == 1 ? row.kernel_width : 1); ++tap, weights += kWidth * padded) {
          add_line<kDots, kWidth, kStride>(sums, input + line + tap * row.dilation * row.channels, pitch, weights,
                                           padded);
        }
      }
      int32_t* target = row.sums + first * padded + channel;
#pragma GCC unroll 8
      for (int output = 0; output < kDepthwiseRun; ++output, target += padded) {
        conceal(target);
        store_ints(sums[output], target);
      }
    }
  }
}

template <Dots kDots>
void integer_depthwise(const IntegerDepthwiseRow& row) {
  const auto is = [&](int64_t width, int64_t stride) {
    return row.kernel_width == width && row.stride == stride && row.dilation == 1;
  };
  if (is(3, 1)) return integer_depthwise_runs<kDots, 3, 1>(row);
  if (is(3, 2)) return integer_depthwise_runs<kDots, 3, 2>(row);
  if (is(5, 1)) return integer_depthwise_runs<kDots, 5, 1>(row);
  if (is(5, 2)) return integer_depthwise_runs<kDots, 5, 2>(row);
  integer_depthwise_runs<kDots, 1, 1>(row);
}

// In unsigned lanes, since the sums may wrap around.
inline void start_sums(const int32_t* bias, int32_t zero_point, const int32_t* weight_sums, int64_t count,
                       int32_t* start) {
  const hn::RebindToUnsigned<Tag> tag;
  for (int64_t i = 0; i < count; i += kLanes) {
    const IntVector first = bias != nullptr ? load_some(IntTag(), bias + i, count - i) : splat_int(0);
    const auto shift = hn::Mul(hn::BitCast(tag, load_ints(weight_sums + i)), hn::Set(tag, zero_point));
    store_ints(hn::BitCast(IntTag(), hn::Sub(hn::BitCast(tag, first), shift)), start + i);
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
