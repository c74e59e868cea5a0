// The register tile of Winograd's inner product. It is compiled only for AVX-512.
#pragma once

#include "runtime/devices/cpu/microkernels/balance-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

// GCC unrolls nested loops too late to keep the tile in registers.
template <int kCount, class Visit>
HWY_INLINE void unrolled(const Visit& visit) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(visit);
    visit(kCount - 1);
  }
}

// sum += (x0 + w1) * (x1 + w0). As one statement, it takes no more than two spare registers.
HWY_INLINE void accumulate_pair(Vector& sum, Vector x0, Vector x1, Vector w0, Vector w1) {
  Vector left;
  Vector right;
  asm volatile("vaddps %3, %6, %1\n\tvaddps %4, %5, %2\n\tvfmadd231ps %1, %2, %0"
               : "+v"(sum.raw), "=&v"(left.raw), "=&v"(right.raw)
               : "v"(x0.raw), "v"(x1.raw), "v"(w0.raw), "v"(w1.raw));
}

// One chunk of a panel. Between chunks, the sums wait in the output.
struct PairChunk {
  const float* inputs;
  const RowBalance* balances;
  PairPanel panel;
  PanelOutput to;
  int64_t depth;
  bool is_first;
  bool is_last;
  // The weights that follow this chunk's are fetched from memory a little with each step.
  uintptr_t ahead;
  int64_t ahead_step;
};

template <int kRows, int kVectors>
struct PairTile {
  static constexpr int64_t kWidth = kVectors * kLanes;

  template <class Visit>
  HWY_INLINE void for_each(int64_t columns, const Visit& visit) {
    unrolled<kRows * kVectors>([&](int index) MXFLOW_INLINE_LAMBDA {
      const int vector = index % kVectors;
      visit(sums[index / kVectors][vector], index / kVectors, vector * kLanes,
            vector + 1 < kVectors ? kLanes : columns - vector * kLanes);
    });
  }

  // The same with each sum's place in a matrix.
  template <class Float, class Visit>
  HWY_INLINE void for_each_in(Float* matrix, int64_t stride, int64_t columns, const Visit& visit) {
    for_each(columns, [&](Vector& sum, int row, int64_t column, int64_t lanes) MXFLOW_INLINE_LAMBDA {
      if (row > 0 && column == 0) matrix += stride;
      conceal(matrix);
      visit(sum, matrix + column, lanes);
    });
  }

  HWY_INLINE void add_one(const float* inputs, const float* weights) {
    Vector w[kVectors];
    unrolled<kVectors>([&](int vector) MXFLOW_INLINE_LAMBDA { w[vector] = load(weights + vector * kLanes); });
    unrolled<kRows>([&](int row) MXFLOW_INLINE_LAMBDA { add_term(row, inputs, w); });
  }

  HWY_INLINE void add_term(int row, const float* inputs, const Vector* w) {
    const Vector x = splat(inputs[row * kPairPitch]);
    unrolled<kVectors>([&](int vector) MXFLOW_INLINE_LAMBDA { accumulate(sums[row][vector], x, w[vector]); });
  }

  // A row's plain term comes half a turn after its pair, so that the one does not wait for the other.
  HWY_INLINE void add_three(const float* inputs, const float* weights) {
    Vector w[3 * kVectors];
    unrolled<3 * kVectors>([&](int index) MXFLOW_INLINE_LAMBDA { w[index] = load(weights + index * kLanes); });
    unrolled<kRows>([&](int row) MXFLOW_INLINE_LAMBDA {
      const Vector x0 = splat(inputs[row * kPairPitch]);
      const Vector x1 = splat(inputs[row * kPairPitch + 1]);
      unrolled<kVectors>([&](int vector) MXFLOW_INLINE_LAMBDA {
        accumulate_pair(sums[row][vector], x0, x1, w[vector], w[kVectors + vector]);
      });
      add_term((row + kRows / 2) % kRows, inputs + 2, w + 2 * kVectors);
    });
  }

  HWY_INLINE void start(const PairChunk& chunk, int64_t first_row, int64_t columns) {
    if (!chunk.is_first) {
      return for_each_in(chunk.to.output + first_row * chunk.to.stride, chunk.to.stride, columns,
                         [](Vector& sum, const float* place, int64_t lanes)
                             MXFLOW_INLINE_LAMBDA { sum = load(place, lanes); });
    }
    const PanelOutput& to = chunk.to;
    const auto fetch = [](Vector& /*sum*/, const float* place, int64_t /*lanes*/)
                           MXFLOW_INLINE_LAMBDA { __builtin_prefetch(place, 0, 2); };
    for_each_in(to.output + first_row * to.stride, to.stride, columns, fetch);
    if (to.residual != nullptr) for_each_in(to.residual + first_row * to.stride, to.stride, columns, fetch);
    const RowBalance* balances = chunk.balances + first_row;
    const float* offsets = chunk.panel.offsets;
    for_each(columns, [&](Vector& sum, int row, int64_t column, int64_t /*lanes*/)
                          MXFLOW_INLINE_LAMBDA { sum = load(offsets + column) + splat(balances[row].offset); });
  }

  HWY_INLINE void finish(const PairChunk& chunk, int64_t first_row, int64_t columns) {
    const PanelOutput& to = chunk.to;
    if (chunk.is_last) {
      const RowBalance* balances = chunk.balances + first_row;
      Vector scales[kVectors];
      Vector biases[kVectors];
#pragma GCC unroll 32
      for (int vector = 0; vector < kVectors; ++vector) {
        scales[vector] = load(chunk.panel.scales + vector * kLanes);
        biases[vector] = to.bias != nullptr ? load(to.bias + vector * kLanes, columns - vector * kLanes) : zero();
      }
      for_each(columns, [&](Vector& sum, int row, int64_t column, int64_t /*lanes*/) MXFLOW_INLINE_LAMBDA {
        sum = hn::MulAdd(sum * splat(balances[row].scale), scales[column / kLanes], biases[column / kLanes]);
      });
      if (to.residual != nullptr) {
        for_each_in(to.residual + first_row * to.stride, to.stride, columns,
                    [](Vector& sum, const float* place, int64_t lanes)
                        MXFLOW_INLINE_LAMBDA { sum = sum + load(place, lanes); });
      }
      if (to.clamp.low != Clamp().low || to.clamp.high != Clamp().high) {
        for_each(columns, [low = splat(to.clamp.low), high = splat(to.clamp.high)](Vector& sum, int, int64_t, int64_t)
                              MXFLOW_INLINE_LAMBDA { sum = clamp(sum, low, high); });
      }
    }
    for_each_in(to.output + first_row * to.stride, to.stride, columns,
                [](Vector& sum, float* place, int64_t lanes) MXFLOW_INLINE_LAMBDA { store(sum, place, lanes); });
  }

  Vector sums[kRows][kVectors];
};

// Runs `count` tiles of kRows rows each.
template <int kRows, int kVectors>
HWY_NOINLINE void pair_tiles(PairChunk& chunk, int64_t first_row, int64_t count) {
  constexpr int64_t kWidth = kVectors * kLanes;
  uintptr_t ahead = chunk.ahead;
  const int64_t step = chunk.ahead_step;
  const int64_t columns = chunk.to.columns;
  for (; count > 0; --count, first_row += kRows) {
    PairTile<kRows, kVectors> tile;
    HWY_LIKELY(columns == kWidth) ? tile.start(chunk, first_row, kWidth) : tile.start(chunk, first_row, columns);
    const float* inputs = chunk.inputs + first_row * kPairPitch;
    const float* weights = chunk.panel.weights;
    for (int64_t left = chunk.depth; left > 0; left -= kPairGroup, ++inputs, weights += kWidth) {
      const float* const end = inputs + std::min(left, kPairGroup - 1);
#pragma GCC unroll 1
      do {
#pragma GCC unroll 32
        for (int line = 0; line < kVectors; ++line) {
          // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the weights, where a pointer may not.
          __builtin_prefetch(reinterpret_cast<const void*>(ahead + line * kLineFloats * sizeof(float)), 0, 2);
        }
        tile.add_three(inputs, weights);
        ahead += step;
        inputs += 3;
        weights += 3 * kWidth;
      } while (inputs < end);
      if (left >= kPairGroup) tile.add_one(inputs, weights);
    }
    HWY_LIKELY(columns == kWidth) ? tile.finish(chunk, first_row, kWidth) : tile.finish(chunk, first_row, columns);
  }
  chunk.ahead = ahead;
}

using PairTiles = void (*)(PairChunk&, int64_t, int64_t);

template <int kRows = kPairRows>
HWY_INLINE PairTiles find_pair_tiles(int64_t rows, bool is_wide) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return find_pair_tiles<kRows - 1>(rows, is_wide);
  }
  return is_wide ? pair_tiles<kRows, 2> : pair_tiles<kRows, 1>;
}

// Term by term, so that an infinity keeps its sign.
inline void multiply_unbalanced(const BalancedRows& all, int64_t row, const PairPanel& panel, const PanelOutput& to) {
  const int64_t width = to.columns > kLanes ? kPairWidth : kLanes;
  along_row(to.columns, [&](int64_t column, int64_t lanes) MXFLOW_INLINE_LAMBDA {
    Vector sum = zero();
    const float* weights = panel.weights + column;
    for_each_chunk(all, row, [&](const float* x, int64_t count) MXFLOW_INLINE_LAMBDA {
      for (int64_t k = 0; k < count; ++k, weights += width) accumulate(sum, splat(x[k]), load(weights));
    });
    const int64_t place = row * to.stride + column;
    sum = hn::MulAdd(sum, load(panel.scales + column), to.bias != nullptr ? load(to.bias + column, lanes) : zero());
    if (to.residual != nullptr) sum = sum + load(to.residual + place, lanes);
    store(clamp(sum, splat(to.clamp.low), splat(to.clamp.high)), to.output + place, lanes);
  });
}

inline void multiply_pairs(const BalancedRows& all, const PairPanel& panel, const PanelOutput& to) {
  const bool is_wide = to.columns > kLanes;
  const int64_t width = is_wide ? kPairWidth : kLanes;
  const int64_t tiles = (all.rows + kPairRows - 1) / kPairRows;
  const int64_t short_rows = all.rows / tiles;
  const int64_t tall_tiles = all.rows % tiles;
  const int64_t row_bytes = width * int64_t{sizeof(float)};
  PairChunk chunk{.inputs = all.elements, .balances = all.balances, .panel = panel, .to = to};
  chunk.ahead_step = std::min(kPairGroup * row_bytes / (5 * tiles) + 1, row_bytes);
  for (int64_t first = 0; first < all.depth; first += all.chunk_depth, chunk.inputs += all.rows * kPairPitch) {
    chunk.depth = std::min(all.chunk_depth, all.depth - first);
    chunk.is_first = first == 0;
    chunk.is_last = first + chunk.depth == all.depth;
    chunk.panel.weights = panel.weights + first * width;
    chunk.ahead = reinterpret_cast<uintptr_t>(chunk.panel.weights) + chunk.depth * row_bytes;
    if (tall_tiles > 0) find_pair_tiles(short_rows + 1, is_wide)(chunk, 0, tall_tiles);
    find_pair_tiles(short_rows, is_wide)(chunk, tall_tiles * (short_rows + 1), tiles - tall_tiles);
  }
  for (int64_t row = 0; HWY_UNLIKELY(all.has_unbalanced) && row < all.rows; ++row) {
    if (std::isnan(all.balances[row].offset)) multiply_unbalanced(all, row, panel, to);
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
