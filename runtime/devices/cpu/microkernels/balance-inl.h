// Bringing the rows and the columns of a product to one size. It is compiled only for AVX-512.
#pragma once

#include <bit>
#include <cmath>

#include "runtime/devices/cpu/microkernels/pair_kernels.h"
#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

static_assert(kLanes == kPairGroup);

// With three rows of weights, three inputs and two sums of those, the tile takes 31 registers.
inline constexpr int kPairRows = 10;
inline constexpr int64_t kPairWidth = 2 * kLanes;

HWY_INLINE float sum_of_lanes(Vector x) { return hn::GetLane(hn::SumOfLanes(Tag(), x)); }

// These two are for positive, normal numbers.
HWY_INLINE float power_of_two_near_root(float square) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(square) + (128U << 23)) >> 1 & 0x7f800000U);
}
HWY_INLINE float inverse_of_power(float power) {
  return std::bit_cast<float>((254U << 23) - std::bit_cast<uint32_t>(power));
}

// The size of each column comes first, so that large ones do not decide the rows' gains.
inline bool balance_matrix(const MatrixBalance& balance, float* room) {
  constexpr float kLeastColumn = 0x1p-80F;
  constexpr float kLargestColumn = 0x1p60F;
  constexpr float kLeastGain = 0x1p-40F;
  constexpr float kHole = 1.0F / 256;  // Of a row's mean. One normal variate in 400 is smaller.
  constexpr int64_t kWeightsPerHole = 16;
  const auto [matrix, depth, columns, gains, scales] = balance;
  for (int64_t row = 0; row < depth; ++row) {
    along_row(columns,
              [&, weights = matrix + row * columns, scales = scales](int64_t i, int64_t lanes)
                  MXFLOW_INLINE_LAMBDA { store(load(scales + i) + hn::Abs(load(weights + i, lanes)), scales + i); });
  }
  int64_t live_columns = 0;
  for (int64_t column = 0; column < columns; ++column) {
    if (!(scales[column] < kLargestColumn)) return false;
    live_columns += scales[column] > kLeastColumn ? 1 : 0;
    if (scales[column] > 0) scales[column] = 1 / std::max(scales[column], kLeastColumn);
  }
  int64_t live = 0;
  int64_t solid = 0;
  uint32_t signs = 1;
  for (int64_t row = 0; row < depth; ++row) {
    const auto size_at = [weights = matrix + row * columns, scales = scales](int64_t i, int64_t lanes)
                             MXFLOW_INLINE_LAMBDA { return hn::Abs(load(weights + i, lanes)) * load(scales + i); };
    Vector total = zero();
    along_row(columns, [&](int64_t i, int64_t lanes) MXFLOW_INLINE_LAMBDA { total = total + size_at(i, lanes); });
    const float mean = std::max(sum_of_lanes(total) / static_cast<float>(columns), kLeastGain);
    const float gain = power_of_two_near_root(mean * mean);
    int64_t count = 0;
    along_row(columns, [&](int64_t i, int64_t lanes) MXFLOW_INLINE_LAMBDA {
      const Vector size = size_at(i, lanes) * splat(inverse_of_power(gain));
      count += static_cast<int64_t>(hn::CountTrue(Tag(), hn::Gt(size, splat(kHole))));
      store(hn::MulAdd(size, size, load(room + i)), room + i);
    });
    live += mean > kLeastGain ? live_columns : 0;
    solid += mean > kLeastGain ? count : 0;
    // Inputs are often all positive. With mixed signs, their pairs' products cancel, and so do not swell the sums.
    signs = signs * 1664525 + 1013904223;
    gains[row] = signs >> 31 != 0 ? -gain : gain;
  }
  for (int64_t column = 0; column < columns; ++column) {
    if (scales[column] == 0) continue;  // A column of zeros then gives exact zeros.
    const float size = std::sqrt(std::max(room[column] / static_cast<float>(depth), 1.0F)) / scales[column];
    scales[column] = std::exp2(std::round(std::log2(size)));
  }
  return live > 0 && (live - solid) * kWeightsPerHole <= live;
}

inline void pack_balanced(const MatrixBalance& balance, float* offsets, float* panels) {
  const int64_t columns = balance.columns;
  const int64_t padded_depth = (balance.depth + kPairGroup - 1) / kPairGroup * kPairGroup;
  for (int64_t first = 0; first < padded_depth; first += kPairGroup) {
    float factors[kPairGroup] = {};
    const int64_t rows = std::min(kPairGroup, balance.depth - first);
    for (int64_t row = 0; row < rows; ++row) factors[row] = 1 / balance.gains[first + row];
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t corner = column / kPairWidth * kPairWidth;
      const int64_t width = columns - corner > kLanes ? kPairWidth : kLanes;
      float* target = panels + corner * padded_depth + first * width + column - corner;
      const Vector factor = splat(1) / hn::Max(load(balance.scales + column), splat(std::numeric_limits<float>::min()));
      Vector offset = load(offsets + column);
      Vector previous = zero();
      for (int64_t row = 0; row < kPairGroup; ++row) {
        Vector weights = zero();
        if (row < rows) weights = load(balance.matrix + (first + row) * columns + column, columns - column) * factor;
        weights = weights * splat(factors[row]);
        store(weights, target + row * width);
        if (row % 3 == 1) offset = hn::NegMulAdd(previous, weights, offset);
        previous = weights;
      }
      store(offset, offsets + column);
    }
  }
}

// Calls `visit(place, count)` for each chunk of a row.
template <class Visit>
HWY_INLINE void for_each_chunk(const BalancedRows& all, int64_t row, const Visit& visit) {
  float* place = all.elements + row * kPairPitch;
  for (int64_t first = 0; first < all.depth; first += all.chunk_depth, place += all.rows * kPairPitch) {
    visit(place, std::min(all.chunk_depth, all.depth - first));
  }
}

// Returns the squares, lane by lane.
HWY_INLINE Vector gather_row(const float* const* inputs, int64_t taps, const float* gains, const BalancedRows& all,
                             int64_t row) {
  Vector squares[2] = {zero(), zero()};
  const int64_t run = all.depth / taps;
  int64_t tap = 0;
  int64_t taken = 0;
  for_each_chunk(all, row, [&](float* place, int64_t left) MXFLOW_INLINE_LAMBDA {
    if (left % kLanes != 0) store(zero(), place + left / kLanes * kLanes);
    while (left > 0) {
      const float* source = inputs[tap * all.rows + row] + taken;
      const int64_t count = std::min(left, run - taken);
      const auto take = [&](int64_t i, int64_t lanes, Vector& sum) MXFLOW_INLINE_LAMBDA {
        const Vector x = load(source + i, lanes) * load(gains + i, lanes);
        store(x, place + i, lanes);
        sum = hn::MulAdd(x, x, sum);
      };
      int64_t i = 0;
      for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
        take(i, kLanes, squares[0]);
        take(i + kLanes, kLanes, squares[1]);
      }
      for (; i < count; i += kLanes) take(i, count - i, squares[0]);
      place += count;
      gains += count;
      left -= count;
      taken += count;
      if (taken < run) continue;
      taken = 0;
      ++tap;
    }
  });
  return squares[0] + squares[1];
}

HWY_INLINE RowBalance balance_row(const BalancedRows& all, int64_t row, float mean_square) {
  if (HWY_UNLIKELY(!(mean_square > 0x1p-100F && mean_square < 0x1p100F))) {
    bool is_zero = true;
    for_each_chunk(all, row, [&](const float* place, int64_t count) MXFLOW_INLINE_LAMBDA {
      for (int64_t i = 0; i < count; i += kLanes) is_zero &= hn::AllTrue(Tag(), hn::Eq(load(place + i), zero()));
    });
    return is_zero ? RowBalance() : RowBalance{1, NAN};
  }
  static constexpr int32_t kPartners[kLanes] = {1, 0, 0, 4, 0, 0, 7, 0, 0, 10, 0, 0, 13, 0, 0, 0};
  static constexpr float kLeads[kLanes] = {-1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, 0};
  const auto partners = hn::SetTableIndices(Tag(), kPartners);
  const float scale = power_of_two_near_root(mean_square);
  const Vector factor = splat(inverse_of_power(scale));
  Vector products[2] = {zero(), zero()};
  for_each_chunk(all, row, [&](float* place, int64_t count) MXFLOW_INLINE_LAMBDA {
    for (int64_t i = 0; i < count; i += kLanes) {
      const Vector x = load(place + i) * factor;
      store(x, place + i);
      const Vector sum = hn::MulAdd(x, hn::TableLookupLanes(x, partners), products[0]);
      products[0] = products[1];
      products[1] = sum;
    }
  });
  return {scale, sum_of_lanes((products[0] + products[1]) * load(kLeads))};
}

// A few rows go through each step together, so that one need not wait for its own sum.
inline void balance_rows(const float* const* inputs, int64_t taps, const float* gains, BalancedRows& given) {
  constexpr int64_t kTogetherFloats = 2048;
  const BalancedRows all = given;
  const int64_t together = std::max<int64_t>(kTogetherFloats / all.depth, 1);
  const float share = 1 / static_cast<float>(all.depth);
  for (int64_t first = 0; first < all.rows; first += together) {
    const int64_t end = std::min(first + together, all.rows);
    for (int64_t row = first; row < end; ++row) {
      all.balances[row].scale = sum_of_lanes(gather_row(inputs, taps, gains, all, row)) * share;
    }
    for (int64_t row = first; row < end; ++row) {
      all.balances[row] = balance_row(all, row, all.balances[row].scale);
      given.has_unbalanced |= std::isnan(all.balances[row].offset);
    }
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
