// Products of weights in blocks, and activations that are rounded to bytes a span at a time.
#if defined(MXFLOW_KERNELS_ROUNDED_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_ROUNDED_PRODUCTS_INL_H
#undef MXFLOW_KERNELS_ROUNDED_PRODUCTS_INL_H
#else
#define MXFLOW_KERNELS_ROUNDED_PRODUCTS_INL_H
#endif

#include <bit>

#include "runtime/devices/cpu/microkernels/dots-inl.h"
#include "runtime/devices/cpu/microkernels/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

inline constexpr int kSpanSteps = kSpan / 4;

// Levels of up to 4 bits are signed bytes too, and a whole span's products with them fit 16 bits.
constexpr bool gains_by_integers(Coding coding, Dots dots) {
  if (coding == Coding::kLevels8) return dots == Dots::kMixed;
  return (coding == Coding::kLevels4 || coding == Coding::kLevels2) && (MXFLOW_X86_VECTORS || dots != Dots::kNone);
}

inline void round_row(const float* x, int64_t depth, RoundedSpan* result) {
  constexpr int kVectors = kSpan / kLanes;
  // Below this, 127 over it could overflow.
  constexpr float kLeastPeak = 1e-36F;
  for (; depth > 0; depth -= kSpan, x += std::min(kSpan, depth + kSpan), ++result) {
    Vector values[kVectors];
    IntVector peaks = splat_int(0);  // As integers, among which a NaN is the greatest.
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) {
      values[i] = i * kLanes < depth ? load(x + i * kLanes, depth - i * kLanes) : zero();
      peaks = hn::Max(peaks, hn::BitCast(IntTag(), hn::Abs(values[i])));
    }
    const auto peak = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(IntTag(), peaks)));
    const Vector factor = splat(peak > kLeastPeak ? INT8_MAX / peak : 0);
    IntVector sum = splat_int(0);
#pragma GCC unroll 8
    for (int i = 0; i < kVectors; ++i) {
      const IntVector levels = nearest_int(hn::Mul(values[i], factor));
      store_bytes(levels, reinterpret_cast<uint8_t*>(result->levels.data()) + i * kLanes, kLanes);
      sum = hn::Sub(sum, levels);
    }
    result->scale = peak * (1.0F / INT8_MAX);
    result->negated_sum = hn::GetLane(hn::SumOfLanes(IntTag(), sum));
  }
}

// A span's products are summed a step at a time, from zero, and then finished.
template <Dots kDots>
HWY_INLINE void add_step(IntVector& sum, IntVector levels, IntVector x) {
#if MXFLOW_X86_VECTORS
  if constexpr (kDots == Dots::kNone) {
    asm volatile("vpaddw %1, %0, %0" : "+v"(sum.raw) : "v"(pair_sums(levels, x).raw));
    return;
  }
#endif
  add_byte_products<kDots>(sum, levels, x);
}

// Before the scales.
template <Dots kDots>
HWY_INLINE Vector finish_span(IntVector sum, IntVector zero_level, IntVector negated_sum) {
#if MXFLOW_X86_VECTORS
  if constexpr (kDots == Dots::kNone) join_words(sum);
  add_word_products<kDots>(sum, zero_level, negated_sum);
#else
  sum = hn::Add(sum, hn::Mul(zero_level, negated_sum));
#endif
  return hn::ConvertTo(Tag(), sum);
}

// Four rows of a span as bytes.
template <Coding kCoding>
HWY_INLINE IntVector step_at(const std::byte* span, int step, int vector) {
  constexpr int kBits = bits_of(kCoding);
  const IntVector word = words_at(span + step * kBits / 8 * kWordRowBytes, vector);
  if constexpr (kBits == 8) return word;
  return hn::And(hn::ShiftRightSame(word, step * kBits % 8), splat_int(((1 << kBits % 8) - 1) * 0x1010101));
}

// Calls `visit(parts, words)` for each of those spans.
template <Coding kCoding, class Visit>
HWY_INLINE void for_each_span(const NarrowMatrix& matrix, const std::byte* panel, int64_t first, int64_t count,
                              const Visit& visit) {
  constexpr int64_t kWords = kSpan / rows_per_word(kCoding);
  const int64_t per_block = matrix.block_words / kWords;
  for (int64_t block = first / per_block, span = first % per_block; count > 0; ++block, span = 0) {
    const BlockParts<kCoding> parts(matrix, panel, block);
    for (; span < per_block && count > 0; ++span, --count) visit(parts, parts.words() + span * kWords * kWordRowBytes);
  }
}

template <Coding kCoding, Dots kDots>
void multiply_rounded_row(const NarrowMatrix& matrix, const std::byte* panel, const RoundedSpan* x, float* sums) {
  Vector totals[kTileVectors];
  across_panel([&](int vector) MXFLOW_INLINE_LAMBDA { totals[vector] = zero(); });
  const auto add_span = [&](const BlockParts<kCoding>& parts, const std::byte* words) MXFLOW_INLINE_LAMBDA {
    IntVector products[kTileVectors];
    across_panel([&](int vector) MXFLOW_INLINE_LAMBDA { products[vector] = splat_int(0); });
#pragma GCC unroll 8
    for (int step = 0; step < kSpanSteps; ++step) {
      if (step < bits_of(kCoding)) fetch_ahead(words + step * kWordRowBytes);
      const IntVector input = splat_step(&x->levels[4 * step]);
      across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
        add_step<kDots>(products[vector], step_at<kCoding>(words, step, vector), input);
      });
    }
    across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
      accumulate(totals[vector],
                 finish_span<kDots>(products[vector], parts.zero_level(vector), splat_int(x->negated_sum)),
                 hn::Mul(parts.scale(vector), splat(x->scale)));
    });
    ++x;
  };
  for_each_span<kCoding>(matrix, panel, 0, (matrix.depth + kSpan - 1) / kSpan, add_span);
  across_panel([&](int vector) MXFLOW_INLINE_LAMBDA { store(totals[vector], sums + vector * kLanes); });
}

template <Coding kCoding>
void expand(const NarrowMatrix& matrix, const std::byte* panel, int64_t first_span, int64_t spans, int32_t* result) {
  const auto expand_span = [&](const BlockParts<kCoding>& parts, const std::byte* words) MXFLOW_INLINE_LAMBDA {
    across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
      int32_t* target = result + vector * kLanes;
      store_ints(hn::BitCast(IntTag(), parts.scale(vector)), target);
      store_ints(parts.zero_level(vector), target + kPanelWidth);
#pragma GCC unroll 8
      for (int step = 0; step < kSpanSteps; ++step) {
        store_ints(step_at<kCoding>(words, step, vector), target + (2 + step) * kPanelWidth);
      }
    });
    result += kExpandedRows * kPanelWidth;
  };
  for_each_span<kCoding>(matrix, panel, first_span, spans, expand_span);
}

// The integers of one span fill the registers, so the floats are summed in memory.
template <Dots kDots, int kRows>
HWY_NOINLINE void rounded_tiles(const RoundedBlock& block, int64_t first_row, int64_t end) {
  const int64_t spans = block.spans;
  auto ahead = reinterpret_cast<uintptr_t>(block.upcoming.start);
  const int64_t stride_ahead =
      std::min<int64_t>(block.upcoming.bytes * kRows / ((end - first_row) * spans * kSpanSteps) + 1, 64);
  for (; first_row < end; first_row += kRows) {
    float* const sums = block.sums + first_row * kPanelWidth;
    const RoundedSpan* inputs[kRows];
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      inputs[row] = block.inputs[first_row + row] + block.first_span;
      if (block.first_span > 0) continue;
      across_panel([&](int vector) MXFLOW_INLINE_LAMBDA { store(zero(), sums + row * kPanelWidth + vector * kLanes); });
    }
    const int32_t* weights = block.weights;
    for (int64_t span = 0; span < spans; ++span, weights += kExpandedRows * kPanelWidth) {
      IntVector products[kRows][kTileVectors];
#pragma GCC unroll 32
      for (int i = 0; i < kRows * kTileVectors; ++i) products[i / kTileVectors][i % kTileVectors] = splat_int(0);
#pragma GCC unroll 2
      for (int step = 0; step < kSpanSteps; ++step) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the weights, where a pointer may not.
        __builtin_prefetch(reinterpret_cast<const void*>(ahead += stride_ahead), 0, 2);
        IntVector levels[kTileVectors];
        across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
          levels[vector] = load_ints(weights + (2 + step) * kPanelWidth + vector * kLanes);
        });
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          const IntVector input = splat_step(inputs[row][span].levels.data() + 4 * step);
          across_panel([&](int vector)
                           MXFLOW_INLINE_LAMBDA { add_step<kDots>(products[row][vector], levels[vector], input); });
        }
      }
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const IntVector negated_sum = splat_int(inputs[row][span].negated_sum);
        const Vector input_scale = splat(inputs[row][span].scale);
        across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
          const int32_t* parameters = weights + vector * kLanes;
          float* sum = sums + row * kPanelWidth + vector * kLanes;
          const Vector product =
              finish_span<kDots>(products[row][vector], load_ints(parameters + kPanelWidth), negated_sum);
          store(hn::MulAdd(hn::Mul(product, hn::BitCast(Tag(), load_ints(parameters))), input_scale, load(sum)), sum);
        });
      }
    }
  }
}

template <Dots kDots>
void multiply_rounded(const RoundedBlock& block) {
  const int64_t whole = rows_in_whole_tiles(block.rows);
  if (whole > 0) rounded_tiles<kDots, kTileRows>(block, 0, whole);
  if (whole < block.rows) rounded_tiles<kDots, 2>(block, whole, block.rows);
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
