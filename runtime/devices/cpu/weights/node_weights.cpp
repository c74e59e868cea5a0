// The constant weights of a node, in the forms that its kernels read.
#include "runtime/devices/cpu/weights/node_weights.h"

#include <vector>

#include "runtime/devices/cpu/microkernels/winograd_points.h"

namespace mxflow::runtime::cpu {
namespace {

// How much a tap along one axis adds to a point: its power of the point, over the product of the point's distances to
// the other finite ones.
double tap_factor(const Tiling& tiling, int64_t point, int64_t tap) {
  if (point == tiling.size - 1) return tap == tiling.kernel - 1 ? 1 : 0;
  const auto at = [points = winograd_points(static_cast<int>(tiling.size))](int64_t index) -> double {
    return index == 0 ? 0 : index % 2 == 1 ? points[index / 2] : -points[index / 2 - 1];
  };
  double factor = 1;
  for (int64_t power = 0; power < tap; ++power) factor *= at(point);
  for (int64_t other = 0; other < tiling.size - 1; ++other) factor /= other != point ? at(point) - at(other) : 1;
  return factor;
}

// [points, taps]
std::vector<float> tap_factors(const Tiling& tiling) {
  std::vector<float> factors;
  for (int64_t point = 0; point < tiling.points(); ++point) {
    for (int64_t tap = 0; tap < tiling.taps(); ++tap) {
      const double along_y = tiling.is_square ? tap_factor(tiling, point / tiling.size, tap / tiling.kernel) : 1;
      factors.push_back(static_cast<float>(along_y * tap_factor(tiling, point % tiling.size, tap % tiling.kernel)));
    }
  }
  return factors;
}

// From [planes, taps, channels, columns] to the panels of [points, planes, channels, columns].
NodeWeights::Transformed transform(const float* source, const WeightShape& shape, const Tiling& tiling,
                                   const Kernels& kernels, WeightMemory& memory) {
  const PanelLayout layout(tiling.transformed(shape), kernels);
  float* packed = memory.allocate(layout.floats());
  const std::vector<float> factors = tap_factors(tiling);
  const int64_t taps = tiling.taps();
  const int64_t depth = shape.depth / taps;
  const int64_t channels = depth / tiling.planes;
  std::vector<const float*> rows(taps);
  std::vector<float> values(shape.columns);
  // A band of rows at a time, so that they stay in cache for all points, and each panel is written in runs.
  constexpr int64_t kBandRows = 8;
  for (int64_t band = 0; band < depth; band += kBandRows) {
    for (int64_t point = 0; point < tiling.points(); ++point) {
      for (int64_t row = band; row < std::min(band + kBandRows, depth); ++row) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          rows[tap] = source + ((row / channels * taps + tap) * channels + row % channels) * shape.columns;
        }
        kernels.blend(rows.data(), &factors[point * taps], taps, shape.columns, values.data());
        layout.pack_row(values.data(), point * depth + row, packed);
      }
    }
  }
  return {packed, sensitivity_of(source, tiling.planes * taps, channels, shape.columns, kernels)};
}

}  // namespace

NodeWeights::NodeWeights(const float* source, const WeightShape& shape, const std::optional<Tiling>& tiling,
                         const Kernels& kernels, WeightMemory& memory, WeightMemory& seldom_read)
    : shape_(shape), kernels_(kernels), fixed_tiling_(tiling) {
  if (tiling) transformed_[*tiling] = transform(source, shape, *tiling, kernels, memory);
  const PanelLayout plain(shape, kernels);
  panels_ = (tiling ? seldom_read : memory).allocate(plain.floats());
  plain.pack(source, {0, plain.panels()}, panels_);
  bytes = panels_;
}

const NodeWeights::Transformed& NodeWeights::transformed(const Tiling& tiling) const {
  const std::lock_guard lock(mutex_);
  Transformed& packed = transformed_[tiling];
  if (packed.panels == nullptr) {
    const PanelLayout plain(shape_, kernels_);
    std::vector<float> source(shape_.depth * shape_.columns);
    for (int64_t row = 0; row < shape_.depth; ++row) plain.unpack_row(panels_, row, &source[row * shape_.columns]);
    packed = transform(source.data(), shape_, tiling, kernels_, later_memory_);
  }
  return packed;
}

}  // namespace mxflow::runtime::cpu
