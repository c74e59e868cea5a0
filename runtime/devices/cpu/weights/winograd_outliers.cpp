// Telling the tiles that Winograd's method must leave to the plain convolution.
#include "runtime/devices/cpu/weights/winograd_outliers.h"

#include <cmath>
#include <numeric>

namespace mxflow::runtime::cpu {

Sensitivity sensitivity_of(const RowReader& weights, int64_t taps, const WeightShape& shape, const Kernels& kernels) {
  const int64_t channels = shape.depth / taps;  // Of a group.
  const int64_t columns = shape.groups * shape.columns;
  std::vector<float> squares(columns);
  const auto square_row = [&](int64_t row) {
    const Matrix values{weights(row, squares.data())};
    kernels.find_binary(dfp::BinaryFunction::kMultiply)(values, values, {squares.data(), 0, 1, columns});
  };
  std::vector<float> of_taps(taps * columns);
  for (int64_t row = 0; row < taps * channels; ++row) {
    square_row(row);
    float* sums = &of_taps[row / channels * columns];
    kernels.find_binary(dfp::BinaryFunction::kAdd)({sums}, {squares.data()}, {sums, 0, 1, columns});
  }
  Sensitivity found{std::vector<float>(shape.groups * channels)};
  std::vector<float> factors(columns);
  for (int64_t column = 0; column < columns; ++column) {
    float whole = 0;
    for (int64_t tap = 0; tap < taps; ++tap) whole += of_taps[tap * columns + column];
    // Weight decay leaves dead filters, whose squares underflow.
    if (whole < std::numeric_limits<float>::min() * kMostEnergyRatio) continue;
    factors[column] = 1 / whole;
    for (int64_t tap = 0; tap < taps; ++tap)
      found.has_holes |= of_taps[tap * columns + column] * kMostEnergyRatio < whole;
  }
  for (int64_t row = 0; row < taps * channels; ++row) {
    square_row(row);
    for (int64_t group = 0; group < shape.groups; ++group) {
      const float* inputs = &squares[group * shape.columns];
      float* gain = &found.channel_gains[group * channels + row % channels];
      kernels.dots({.rows = 1,
                    .columns = 1,
                    .depth = shape.columns,
                    .inputs = &inputs,
                    .weights = &factors[group * shape.columns],
                    .output = gain,
                    .start = gain});
    }
  }
  const float greatest = std::max(*std::ranges::max_element(found.channel_gains), std::numeric_limits<float>::min());
  for (float& gain : found.channel_gains) gain /= greatest;
  return found;
}

std::vector<int32_t> probe_pixels(const Tiling& tiling) {
  // The last one moves toward the middle, where a tile at the picture's edge has no padding.
  std::vector<int64_t> places;
  for (int64_t first = 0; first < tiling.outputs(); first += tiling.kernel) {
    places.push_back(std::min(first + tiling.kernel, tiling.outputs()) - 1);
  }
  std::vector<int32_t> pixels;
  for (const int64_t y : tiling.is_square ? places : std::vector<int64_t>{0}) {
    for (const int64_t x : places) pixels.push_back(static_cast<int32_t>(y * tiling.size + x));
  }
  if (pixels.size() == 1) pixels.push_back(pixels[0] + 1);
  return pixels;
}

bool has_outlier(const Tiling& tiling, const float* energies, int64_t width, int64_t height) {
  const float whole = std::reduce(energies, energies + tiling.points());
  if (!std::isfinite(whole)) return true;
  // Even where every window holds a lone outlier, some weigh it by nothing or next to nothing.
  if ((whole - *std::max_element(energies, energies + tiling.points())) * kMostEnergyRatio < whole) return true;
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      float window = 0;
      for (int64_t row = 0; row < (tiling.is_square ? tiling.kernel : 1); ++row) {
        const float* first = energies + (y + row) * tiling.size + x;
        window += std::reduce(first, first + tiling.kernel);
      }
      if (window * kMostEnergyRatio < whole) return true;
    }
  }
  return false;
}

}  // namespace mxflow::runtime::cpu
