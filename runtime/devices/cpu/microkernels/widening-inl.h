// Widening narrow weights to floats, into memory or straight into a product.
#if defined(MXFLOW_KERNELS_WIDENING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_WIDENING_INL_H
#undef MXFLOW_KERNELS_WIDENING_INL_H
#else
#define MXFLOW_KERNELS_WIDENING_INL_H
#endif

#include "runtime/devices/cpu/microkernels/bytes-inl.h"
#include "runtime/devices/cpu/microkernels/halves-inl.h"
#include "runtime/devices/cpu/microkernels/narrow_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

inline constexpr int64_t kPanelWidth = kTileVectors * kLanes;
inline constexpr int64_t kWordRowBytes = 4 * kPanelWidth;

// Calls `visit(vector)` for each of a panel's.
template <class Visit>
HWY_INLINE void across_panel(const Visit& visit) {
#pragma GCC unroll 8
  for (int vector = 0; vector < kTileVectors; ++vector) visit(vector);
}

// A core's own prefetcher stops at each page, and keeps too few lines on their way.
HWY_INLINE void fetch_ahead(const std::byte* words) {
  constexpr int64_t kDistance = 3072;
#pragma GCC unroll 8
  for (int64_t line = 0; line < kWordRowBytes; line += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the weights, where a pointer may not.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(words) + kDistance + line));
  }
}

HWY_INLINE IntVector words_at(const std::byte* words, int vector) {
  return load_ints(reinterpret_cast<const int32_t*>(words) + vector * kLanes);
}

HWY_INLINE Vector float16_at(const std::byte* halves, int64_t index) {
  return Float16Format::widen(hn::LoadU(HalfTag(), reinterpret_cast<const uint16_t*>(halves) + index));
}

// The parts of one block of a panel.
template <Coding kCoding>
class BlockParts {
 public:
  HWY_INLINE BlockParts(const NarrowMatrix& matrix, const std::byte* panel, int64_t block)
      : start_(panel + block * matrix.block_bytes() * kPanelWidth),
        scale_bytes_(matrix.scale_bytes),
        zero_point_bytes_(matrix.zero_point_bytes) {}

  HWY_INLINE const std::byte* words() const { return zero_points() + zero_point_bytes_ * kPanelWidth; }

  HWY_INLINE Vector scale(int vector) const {
    if constexpr (bits_of(kCoding) == 16) return splat(1);
    return scale_bytes_ == 2 ? float16_at(start_, vector * kLanes) : hn::BitCast(Tag(), words_at(start_, vector));
  }
  HWY_INLINE IntVector zero_level(int vector) const {
    if (zero_point_bytes_ == 0) return splat_int(1 << (bits_of(kCoding) - 1));
    return load_bytes(reinterpret_cast<const uint8_t*>(zero_points()) + vector * kLanes);
  }
  HWY_INLINE Vector zero_point(int vector) const {
    if (zero_point_bytes_ == 4) return hn::BitCast(Tag(), words_at(zero_points(), vector));
    return hn::ConvertTo(Tag(), zero_level(vector));
  }

 private:
  HWY_INLINE const std::byte* zero_points() const { return start_ + scale_bytes_ * kPanelWidth; }

  const std::byte* start_;
  int scale_bytes_;
  int zero_point_bytes_;
};

// AVX-512 looks a level up in one instruction, which needs no mask and can take the usual zero point off too.
template <Coding kCoding>
inline constexpr bool kLooksUp = HWY_TARGET == HWY_AVX3 && bits_of(kCoding) <= 4;

// Gives weights before their scales.
template <Coding kCoding, bool kSubtracts>
class Decoder {
 public:
  HWY_INLINE explicit Decoder(const NarrowMatrix& matrix) : codebook_(matrix.codebook), table_(zero()) {
    if constexpr (kCoding == Coding::kCodes4) {
      table_ = load(codebook_);
    } else if constexpr (kLooksUp<kCoding>) {
      const IntVector levels = hn::And(hn::Iota(IntTag(), 0), splat_int(kMask));
      table_ = hn::ConvertTo(Tag(), hn::Sub(levels, splat_int(kSubtracts ? 0 : (kMask + 1) / 2)));
    }
  }

  // Of one of the rows in a row of words.
  HWY_INLINE Vector at(const std::byte* words, int vector, int row, Vector zero_point) const {
    if constexpr (kCoding == Coding::kFloat16) return float16_at(words, row * kPanelWidth + vector * kLanes);
    const IntVector word = words_at(words, vector);
    if constexpr (kCoding == Coding::kBfloat16) {
      return hn::BitCast(Tag(), row == 0 ? hn::ShiftLeft<16>(word) : hn::AndNot(splat_int(UINT16_MAX), word));
    }
    const Vector value = value_of(hn::ShiftRightSame(word, row % 4 * 8 + row / 4 * bits_of(kCoding)));
    return kSubtracts ? hn::Sub(value, zero_point) : value;
  }

 private:
  static constexpr int kMask = (1 << bits_of(kCoding)) - 1;

  // Of the level in each lane's lowest bits.
  HWY_INLINE Vector value_of(IntVector bits) const {
#if HWY_TARGET == HWY_AVX3
    if constexpr (kLooksUp<kCoding>) return Vector{_mm512_maskz_permutexvar_ps(UINT16_MAX, bits.raw, table_.raw)};
#elif HWY_TARGET == HWY_AVX2
    if constexpr (kCoding == Coding::kCodes4) {
      return Vector{_mm256_blendv_ps(_mm256_permutevar8x32_ps(table_.raw, bits.raw),
                                     _mm256_permutevar8x32_ps(load(codebook_ + kLanes).raw, bits.raw),
                                     hn::BitCast(Tag(), hn::ShiftLeft<28>(bits)).raw)};
    }
#endif
    const IntVector level = hn::And(bits, splat_int(kMask));
    if constexpr (kCoding == Coding::kCodes4) return hn::GatherIndex(Tag(), codebook_, level);
    return hn::ConvertTo(Tag(), level);
  }

  const float* codebook_;
  Vector table_;
};

// Calls `run(decoder)` with the one that suits the matrix.
template <Coding kCoding, class Run>
HWY_INLINE void with_decoder(const NarrowMatrix& matrix, const Run& run) {
  constexpr bool kHasLevels = bits_of(kCoding) < 16 && kCoding != Coding::kCodes4;
  if constexpr (kHasLevels && kLooksUp<kCoding>) {
    if (matrix.zero_point_bytes == 0) return run(Decoder<kCoding, false>(matrix));
  }
  run(Decoder<kCoding, kHasLevels>(matrix));
}

template <Coding kCoding>
void widen_panel(const NarrowMatrix& matrix, const std::byte* panel, int64_t begin, int64_t end, int64_t width,
                 float* result) {
  constexpr int kRows = rows_per_word(kCoding);
  with_decoder<kCoding>(matrix, [&](const auto decoder) MXFLOW_INLINE_LAMBDA {
    for (int64_t block = begin / matrix.block_rows; block * matrix.block_rows < end; ++block) {
      const BlockParts<kCoding> parts(matrix, panel, block);
      const int64_t top = block * matrix.block_rows;
      const int64_t first_word = std::max<int64_t>(begin - top, 0) / kRows;
      const int64_t end_word = (std::min(end - top, matrix.block_rows) + kRows - 1) / kRows;
      Vector scales[kTileVectors];
      Vector zero_points[kTileVectors];
      across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
        scales[vector] = parts.scale(vector);
        zero_points[vector] = parts.zero_point(vector);
      });
      float* target = result + (top + first_word * kRows - begin) * width;
      for (int64_t word = first_word; word < end_word; ++word) {
        const std::byte* words = parts.words() + word * kWordRowBytes;
#pragma GCC unroll 16
        for (int row = 0; row < kRows; ++row, target += width) {
          across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
            if (vector > 0 && vector * kLanes >= width) return;
            const Vector value = decoder.at(words, vector, row, zero_points[vector]);
            store(bits_of(kCoding) == 16 ? value : hn::Mul(value, scales[vector]), target + vector * kLanes);
          });
        }
      }
    }
  });
}

template <Coding kCoding>
void multiply_row(const NarrowMatrix& matrix, const std::byte* panel, const float* x, float* sums) {
  constexpr int kRows = rows_per_word(kCoding);
  with_decoder<kCoding>(matrix, [&](const auto decoder) MXFLOW_INLINE_LAMBDA {
    Vector totals[kTileVectors];
    across_panel([&](int vector) MXFLOW_INLINE_LAMBDA { totals[vector] = zero(); });
    for (int64_t block = 0, left = matrix.depth; left > 0; ++block) {
      const BlockParts<kCoding> parts(matrix, panel, block);
      Vector zero_points[kTileVectors];
      Vector halves[2][kTileVectors];  // Of the sum, to hide a multiply-add's latency.
      across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
        zero_points[vector] = parts.zero_point(vector);
        halves[0][vector] = halves[1][vector] = zero();
      });
      const std::byte* words = parts.words();
      const auto add_word = [&](const float* inputs) MXFLOW_INLINE_LAMBDA {
        fetch_ahead(words);
#pragma GCC unroll 16
        for (int row = 0; row < kRows; ++row) {
          const Vector input = splat(inputs[row]);
          across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
            accumulate(halves[row % 2][vector], input, decoder.at(words, vector, row, zero_points[vector]));
          });
        }
      };
      int64_t rows = std::min(left, matrix.block_rows);
      left -= rows;
      for (; rows >= kRows; rows -= kRows, x += kRows, words += kWordRowBytes) add_word(x);
      if (HWY_UNLIKELY(rows > 0)) {
        float rest[kRows];
        for (int row = 0; row < kRows; ++row) rest[row] = row < rows ? *x++ : 0;
        add_word(rest);
      }
      across_panel([&](int vector) MXFLOW_INLINE_LAMBDA {
        accumulate(totals[vector], hn::Add(halves[0][vector], halves[1][vector]), parts.scale(vector));
      });
    }
    across_panel([&](int vector) MXFLOW_INLINE_LAMBDA { store(totals[vector], sums + vector * kLanes); });
  });
}

inline void finish_panel(const float* sums, const PanelOutput& panel) {
  const PanelOutput to = panel;  // A copy, which no store can be thought to change.
  const Vector low = splat(to.clamp.low);
  const Vector high = splat(to.clamp.high);
  for (int64_t row = 0; row < to.rows; ++row, sums += kPanelWidth) {
    along_row(to.columns, [&](int64_t i, int64_t lanes) MXFLOW_INLINE_LAMBDA {
      Vector sum = load(sums + i);
      if (to.bias != nullptr) sum = hn::Add(sum, load(to.bias + i, lanes));
      if (to.residual != nullptr) sum = hn::Add(sum, load(to.residual + row * to.stride + i, lanes));
      store(clamp(sum, low, high), to.output + row * to.stride + i, lanes);
    });
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
