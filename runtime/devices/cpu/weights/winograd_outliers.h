// Telling the tiles in which Winograd's method would let an input disturb outputs whose windows do not hold it.
//
// Every output of a tile gets a rounding error in proportion to the tile's greatest input, and a NaN or an infinity
// reaches them all. So a tile is computed plainly unless each of its windows is about as large as the whole of it.
// Sizes are energies: sums of the inputs' squares, in which each channel counts by the square of its weights.
#pragma once

#include <vector>

#include "runtime/devices/cpu/weights/winograd_tiling.h"

namespace mxflow::runtime::cpu {

// A tile's energy may be this many times a window's: 256 times in magnitude, which keeps an output's error below 1e-4
// of its own window's terms.
inline constexpr float kMostEnergyRatio = 256.0F * 256.0F;

struct Sensitivity {
  // How much each input channel counts, with every filter at one size. The greatest is 1, unless a weight is not
  // finite: then no tile passes.
  std::vector<float> channel_gains;
  // Some filter all but ignores a tap, as a masked one does, so only single pixels can be trusted to be in its window.
  bool has_holes = false;
};

// For weights [taps, channels, columns].
Sensitivity sensitivity_of(const RowReader& weights, int64_t taps, const WeightShape& shape, const Kernels& kernels);

// Two or more pixels of a tile, of which every window holds one. If these are large enough, there is no outlier.
std::vector<int32_t> probe_pixels(const Tiling& tiling);

// The exact test, for a tile whose probes leave it in doubt. It has the energy of each pixel, row by row, and
// `width` by `height` windows.
bool has_outlier(const Tiling& tiling, const float* energies, int64_t width, int64_t height);

}  // namespace mxflow::runtime::cpu
