// Products by Winograd's inner product, for CPUs whose adders work beside their multiply-add units.
//
// With x0 * w0 + x1 * w1 = (x0 + w1) * (x1 + w0) - x0 * x1 - w0 * w1, two terms take two additions and one
// multiply-add. The last two products do not depend on both operands, so they are summed once for each row and each
// column. Of every 16 terms, ten are taken in such pairs and six plainly, which keeps both kinds of unit busy.
//
// The sums round to the larger of x and w, so both are first brought to one size, by powers of two.
#pragma once

#include "runtime/devices/cpu/microkernels/narrow_kernels.h"

namespace mxflow::runtime::cpu {

// Terms 3j and 3j + 1 of so many are a pair. A depth is padded to a multiple of it with zeros.
inline constexpr int64_t kPairGroup = 16;
// From one balanced row to the next. No chunk is deeper. It is an odd number of cache lines.
inline constexpr int64_t kPairPitch = 33 * kPairGroup;

// A row or a column is its balanced elements times `scale`. `offset` takes its pairs' products out of a sum again.
struct RowBalance {
  float scale = 0;
  float offset = 0;
};

// Rows that lie in chunks [chunks, rows, kPairPitch], each of which holds `chunk_depth` elements.
struct BalancedRows {
  float* elements = nullptr;
  RowBalance* balances = nullptr;  // The offset is NaN for a row that is too large or small, or not finite.
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t chunk_depth = 0;  // A multiple of kPairGroup.
  bool has_unbalanced = false;
};

// One panel of balanced weights.
struct PairPanel {
  const float* weights = nullptr;  // As in GemmBlock, with the depth padded.
  const float* scales = nullptr;   // These two are by column, and padded to whole vectors.
  const float* offsets = nullptr;
};

// A matrix [depth, columns] as gains[row] * balanced[row][column] * scales[column]. The arrays are padded, and hold
// zeros at first.
struct MatrixBalance {
  const float* matrix = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  float* gains = nullptr;
  float* scales = nullptr;
};

struct PairKernels {
  // The usual ones, with the tile that `multiply` has.
  const Kernels* kernels;

  // Finds the gains and the scales. `room` is like the scales. False if the matrix is not finite, is huge, or has too
  // many weights that are nearly zero: a large input must not disturb the sums that it has no part in.
  bool (*balance_matrix)(const MatrixBalance&, float* room);
  // Writes all the panels, and the offsets.
  void (*pack)(const MatrixBalance&, float* offsets, float* panels);
  // Row i is the runs inputs[tap * rows + i], one after another, times the gains.
  void (*balance_rows)(const float* const* inputs, int64_t taps, const float* gains, BalancedRows&);
  void (*multiply)(const BalancedRows&, const PairPanel&, const PanelOutput&);
};

// Null without AVX-512, since it takes all 32 registers.
const PairKernels* pair_kernels_for(Isa isa);

}  // namespace mxflow::runtime::cpu
