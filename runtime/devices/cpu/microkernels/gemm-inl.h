// The register-tile kernel behind matrix products and convolutions.
#if defined(MXFLOW_KERNELS_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_GEMM_INL_H
#undef MXFLOW_KERNELS_GEMM_INL_H
#else
#define MXFLOW_KERNELS_GEMM_INL_H
#endif

#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

inline constexpr int kUnroll = 4;

// The weights that follow this block's, to be fetched from memory a little with each step, before they are needed.
struct Lookahead {
  uintptr_t address;
  int64_t step;  // In bytes, for each kUnroll rows of weights.
};

template <int kRows, int kVectors>
struct Tile {
  Vector sums[kRows][kVectors];

  // GCC would compile an implicit one for the baseline, which cannot inline NEON's vectors.
  HWY_INLINE Tile() {}  // NOLINT(modernize-use-equals-default)

  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) {
#pragma GCC unroll 32
    for (int index = 0; index < kRows * kVectors; ++index) visit(sums[index / kVectors][index % kVectors]);
  }

  // Calls `visit(sum, address, count)` with each sum's place in a matrix, where it covers `count` columns or a vector.
  template <class Float, class Visit>
  HWY_INLINE void for_each_in(Float* matrix, int64_t stride, int64_t columns, const Visit& visit) {
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      conceal(matrix);
#pragma GCC unroll 8
      for (int vector = 0; vector < kVectors; ++vector) {
        visit(sums[row][vector], matrix + vector * kLanes, vector + 1 < kVectors ? kLanes : columns - vector * kLanes);
      }
      if (row + 1 < kRows) matrix += stride;
    }
  }

  HWY_INLINE void start(const GemmBlock& block, int64_t first_row, int64_t columns) {
    if (block.start == nullptr) {
      for_each([](Vector& sum) MXFLOW_INLINE_LAMBDA { sum = zero(); });
      return;
    }
    for_each_in(block.start + first_row * block.start_stride, block.start_stride, columns,
                [](Vector& sum, const float* value, int64_t count) MXFLOW_INLINE_LAMBDA { sum = load(value, count); });
  }

  HWY_INLINE void multiply_add(const float* const (&inputs)[kRows], int64_t k, const float* weights) {
    Vector row_of_weights[kVectors];
#pragma GCC unroll 8
    for (int vector = 0; vector < kVectors; ++vector) row_of_weights[vector] = load(weights + vector * kLanes);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      if constexpr (kVectors == 1) {
        accumulate_scaled(sums[row][0], inputs[row][k], row_of_weights[0]);
        continue;
      }
      const Vector input = splat(inputs[row][k]);
#pragma GCC unroll 8
      for (int vector = 0; vector < kVectors; ++vector) accumulate(sums[row][vector], input, row_of_weights[vector]);
    }
  }

  HWY_INLINE void add(const Tile& other) {
#pragma GCC unroll 32
    for (int index = 0; index < kRows * kVectors; ++index) {
      Vector& sum = sums[index / kVectors][index % kVectors];
      sum = hn::Add(sum, other.sums[index / kVectors][index % kVectors]);
    }
  }

  HWY_INLINE void finish(const GemmBlock& block, int64_t first_row, int64_t columns) {
    const int64_t stride = block.output_stride;
    if (block.residual != nullptr) {
      for_each_in(block.residual + first_row * stride, stride, columns,
                  [](Vector& sum, const float* value, int64_t count)
                      MXFLOW_INLINE_LAMBDA { sum = hn::Add(sum, load(value, count)); });
    }
    if (block.clamp.low != Clamp().low || block.clamp.high != Clamp().high) {
      const Vector low = splat(block.clamp.low);
      const Vector high = splat(block.clamp.high);
      for_each([&](Vector& sum) MXFLOW_INLINE_LAMBDA { sum = clamp(sum, low, high); });
    }
    for_each_in(block.output + first_row * stride, stride, columns,
                [](Vector& sum, float* target, int64_t count) MXFLOW_INLINE_LAMBDA { store(sum, target, count); });
  }
};

// Runs `count` tiles of kRows rows each.
template <int kRows, int kVectors>
HWY_NOINLINE void gemm_tiles(const GemmBlock& block, int64_t first_row, int64_t count, Lookahead& lookahead) {
  constexpr int64_t kWidth = kVectors * kLanes;
  constexpr int kPrefetches = (kWidth + 2 * kLineFloats - 1) / (2 * kLineFloats);
  uintptr_t ahead = lookahead.address;
  const int64_t step = std::min<int64_t>(lookahead.step, kPrefetches * kLineFloats * sizeof(float));
  const int64_t depth = block.depth;
  for (; count > 0; --count, first_row += kRows) {
    Tile<kRows, kVectors> tile;
    if (HWY_LIKELY(block.columns == kWidth)) {
      tile.start(block, first_row, kWidth);
    } else {
      tile.start(block, first_row, block.columns);
    }
    // It takes eight sums to hide a multiply-add's latency, so fewer are each taken in parts.
    constexpr int kParts = kRows == 1 || kRows * kVectors < 4 ? 4 : kRows == 2 || kRows * kVectors < 8 ? 2 : 1;
    Tile<kRows, kVectors> parts[kParts];
#pragma GCC unroll 4
    for (int part = 1; part < kParts; ++part) {
      parts[part].for_each([](Vector& sum) MXFLOW_INLINE_LAMBDA { sum = zero(); });
    }
    const float* weights = block.weights;
    for (int64_t tap = 0; tap < block.taps; ++tap) {
      const float* inputs[kRows];
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        inputs[row] = block.inputs[tap * block.tap_stride + first_row + row] + block.input_offset;
      }
      int64_t k = 0;
      if (const int64_t* places = block.places; HWY_UNLIKELY(places != nullptr)) {
        for (; k + 2 <= depth; k += 2, weights += 2 * kWidth) {
          tile.multiply_add(inputs, places[k], weights);
          (kParts == 1 ? tile : parts[1 % kParts]).multiply_add(inputs, places[k + 1], weights + kWidth);
        }
        if (k < depth) tile.multiply_add(inputs, places[k], weights);
        continue;
      }
      for (; k + kUnroll <= depth; k += kUnroll, weights += kUnroll * kWidth, ahead += step) {
#pragma GCC unroll 8
        for (int line = 0; line < kPrefetches; ++line) {
          // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the weights, where a pointer may not.
          __builtin_prefetch(reinterpret_cast<const void*>(ahead + line * kLineFloats * sizeof(float)), 0, 2);
        }
#pragma GCC unroll 8
        for (int i = 0; i < kUnroll; ++i) {
          (i % kParts == 0 ? tile : parts[i % kParts]).multiply_add(inputs, k + i, weights + i * kWidth);
        }
      }
      for (; k < depth; ++k, weights += kWidth) tile.multiply_add(inputs, k, weights);
    }
#pragma GCC unroll 4
    for (int part = 1; part < kParts; ++part) tile.add(parts[part]);
    if (HWY_LIKELY(block.columns == kWidth)) {
      tile.finish(block, first_row, kWidth);
    } else {
      tile.finish(block, first_row, block.columns);
    }
  }
  lookahead.address = ahead;
}

using GemmTiles = void (*)(const GemmBlock&, int64_t, int64_t, Lookahead&);

template <int kRows = kTileRows, int kVectors = kTileVectors>
HWY_INLINE GemmTiles find_tiles(int64_t rows, int64_t vectors) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return find_tiles<kRows - 1, kVectors>(rows, vectors);
  }
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return find_tiles<kRows, kVectors - 1>(rows, vectors);
  }
  return gemm_tiles<kRows, kVectors>;
}

// Spreads the rows evenly over the tiles, since a tile of one or two rows would wait on its own sums.
inline void gemm(const GemmBlock& block) {
  const int64_t vectors = (block.columns + kLanes - 1) / kLanes;
  const int64_t tiles = (block.rows + kTileRows - 1) / kTileRows;
  const int64_t short_rows = block.rows / tiles;
  const int64_t tall_tiles = block.rows % tiles;
  const int64_t row_bytes = vectors * kLanes * int64_t{sizeof(float)};
  Lookahead lookahead{reinterpret_cast<uintptr_t>(block.weights) + block.taps * block.depth * row_bytes,
                      (kUnroll * row_bytes + tiles - 1) / tiles};
  if (block.upcoming.start != nullptr) {
    lookahead = {reinterpret_cast<uintptr_t>(block.upcoming.start),
                 kUnroll * block.upcoming.bytes / (block.taps * block.depth * tiles) + 1};
  }
  if (tall_tiles > 0) find_tiles(short_rows + 1, vectors)(block, 0, tall_tiles, lookahead);
  find_tiles(short_rows, vectors)(block, tall_tiles * (short_rows + 1), tiles - tall_tiles, lookahead);
}

// Takes four rows at a time, of which the last ones may repeat.
inline void dots(const GemmBlock& block) {
  constexpr int kRows = 4;
  for (int64_t first = 0; first < block.rows; first += kRows) {
    Vector sums[kRows] = {zero(), zero(), zero(), zero()};
    const float* weights = block.weights;
    for (int64_t tap = 0; tap < block.taps; ++tap, weights += block.depth) {
      const float* inputs[kRows];
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row) {
        inputs[row] = block.inputs[tap * block.tap_stride + std::min(first + row, block.rows - 1)] + block.input_offset;
      }
      along_row(block.depth, [&](int64_t k, int64_t lanes) MXFLOW_INLINE_LAMBDA {
        const Vector weight = load(weights + k, lanes);
#pragma GCC unroll 4
        for (int row = 0; row < kRows; ++row) accumulate(sums[row], load(inputs[row] + k, lanes), weight);
      });
    }
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      if (first + row == block.rows) break;
      const int64_t place = (first + row) * block.output_stride;
      float sum = hn::GetLane(hn::SumOfLanes(Tag(), sums[row]));
      if (block.start != nullptr) sum += block.start[(first + row) * block.start_stride];
      if (block.residual != nullptr) sum += block.residual[place];
      block.output[place] = std::min(std::max(sum, block.clamp.low), block.clamp.high);
    }
  }
}

inline double exercise_fma(int64_t rounds) {
  Tile<kTileRows, 2> tile;
  volatile float opaque = 0.5F;  // Keeps the compiler from working the sums out, or merging them.
  tile.for_each([&](Vector& sum) MXFLOW_INLINE_LAMBDA { sum = splat(opaque); });
  const Vector half = splat(opaque);
  for (int64_t round = 0; round < rounds; ++round) {
    tile.for_each([&](Vector& sum) MXFLOW_INLINE_LAMBDA { accumulate(sum, half, half); });
  }
  tile.for_each([&](Vector& sum) MXFLOW_INLINE_LAMBDA { opaque = hn::GetLane(hn::SumOfLanes(Tag(), sum)); });
  return static_cast<double>(rounds) * kTileRows * 2 * kLanes;
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
