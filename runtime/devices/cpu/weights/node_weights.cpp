// The constant weights of a node, in the forms that its kernels read.
#include "runtime/devices/cpu/weights/node_weights.h"

#include <vector>

#include "runtime/devices/cpu/microkernels/winograd_points.h"
#include "runtime/devices/cpu/weights/narrow_weights.h"

namespace mxflow::runtime::cpu {
namespace {

// [points, taps]
std::vector<float> tap_factors(const Tiling& tiling) {
  const auto along_axis = [&](int64_t point, int64_t tap) {
    return tap_factor(tiling.size, tiling.kernel, point, tap);
  };
  std::vector<float> factors;
  for (int64_t point = 0; point < tiling.points(); ++point) {
    for (int64_t tap = 0; tap < tiling.taps(); ++tap) {
      const double along_y = tiling.is_square ? along_axis(point / tiling.size, tap / tiling.kernel) : 1;
      factors.push_back(static_cast<float>(along_y * along_axis(point % tiling.size, tap % tiling.kernel)));
    }
  }
  return factors;
}

// From [planes, taps, channels, columns] to the panels of [points, planes, channels, columns].
void transform_panels(const RowReader& source, const WeightShape& shape, const Tiling& tiling, const Kernels& kernels,
                      float* packed) {
  const int64_t taps = tiling.taps();
  const int64_t depth = shape.depth / taps;
  const int64_t channels = depth / tiling.planes;
  const int64_t columns = shape.groups * shape.columns;
  const PanelLayout layout(tiling.transformed(shape), kernels);
  const std::vector<float> factors = tap_factors(tiling);
  // A band of rows at a time, so that they stay in cache for all points, and each panel is written in runs.
  constexpr int64_t kBandRows = 8;
  std::vector<const float*> rows(kBandRows * taps);
  std::vector<float> room(rows.size() * columns);
  std::vector<float> values(columns);
  for (int64_t band = 0; band < depth; band += kBandRows) {
    const int64_t count = std::min(kBandRows, depth - band);
    for (int64_t index = 0; index < count * taps; ++index) {
      const int64_t row = band + index / taps;
      rows[index] = source((row / channels * taps + index % taps) * channels + row % channels, &room[index * columns]);
    }
    for (int64_t point = 0; point < tiling.points(); ++point) {
      for (int64_t row = 0; row < count; ++row) {
        kernels.blend(&rows[row * taps], &factors[point * taps], taps, columns, values.data());
        layout.pack_row(values.data(), point * depth + band + row, packed);
      }
    }
  }
}

NodeWeights::Transformed transform(const RowReader& source, const WeightShape& shape, const Tiling& tiling,
                                   const Kernels& kernels, WeightMemory& memory) {
  const int64_t taps = tiling.planes * tiling.taps();
  const int64_t channels = shape.groups * shape.depth / taps;
  // The last number says whether there are holes.
  const auto* gains = memory.keep<float>(channels + 1, [&](float* target) {
    const Sensitivity found = sensitivity_of(source, taps, shape, kernels);
    *std::ranges::copy(found.channel_gains, target).out = found.has_holes ? 1 : 0;
  });
  NodeWeights::Transformed transformed{.sensitivity = {{gains, gains + channels}, gains[channels] != 0}};
  if (tiling.is_on_the_fly) return transformed;
  transformed.panels = memory.keep<float>(PanelLayout(tiling.transformed(shape), kernels).floats(), [&](float* packed) {
    transform_panels(source, shape, tiling, kernels, packed);
  });
  return transformed;
}

}  // namespace

NodeWeights::NodeWeights(const ir::Value& weights, const WeightShape& shape, const std::optional<Tiling>& tiling,
                         const Kernels& kernels, WeightMemory& memory, WeightMemory& seldom_read)
    : shape_(shape), kernels_(kernels), fixed_tiling_(tiling) {
  LazyConstant source(&weights);
  const float* first = nullptr;
  const auto stored_row = [&](int64_t row, float* /*room*/) {
    if (first == nullptr) first = source.get()->elements<float>().data();
    return first + row * shape.groups * shape.columns;
  };
  if (tiling) transformed_[*tiling] = transform(stored_row, shape, *tiling, kernels, memory);
  const PanelLayout plain(shape, kernels);
  bytes = (tiling ? seldom_read : memory).keep<float>(plain.floats(), [&](float* packed) {
    plain.pack(stored_row(0, nullptr), {0, plain.panels()}, packed);
  });
}

NodeWeights::NodeWeights(const NarrowWeights& plain, const std::optional<Tiling>& tiling, const Kernels& kernels,
                         const NarrowKernels& narrow_kernels, WeightMemory& memory)
    : shape_{plain.matrix.depth, 1, plain.matrix.columns},
      kernels_(kernels),
      fixed_tiling_(tiling),
      narrow_(&plain.matrix),
      coding_(&narrow_kernels.of(plain.matrix.coding)) {
  bytes = plain.bytes;
  if (tiling) transformed_[*tiling] = transform(plain_rows(), shape_, *tiling, kernels, memory);
}

RowReader NodeWeights::plain_rows() const {
  if (narrow_ == nullptr) {
    return [this, layout = PanelLayout(shape_, kernels_)](int64_t row, float* room) {
      layout.unpack_row(panels(), row, room);
      return room;
    };
  }
  const int64_t width = kernels_.panel_width;
  return
      [this, width, widened = std::vector<float>((2 * kMostWordRows + 1) * width)](int64_t row, float* room) mutable {
        float* values = &widened[kMostWordRows * width];
        for (int64_t column = 0; column < shape_.columns; column += width) {
          coding_->widen(*narrow_, panel_at(*narrow_, bytes, column, width), row, row + 1, width, values);
          std::copy_n(values, std::min(width, shape_.columns - column), room + column);
        }
        return room;
      };
}

const NodeWeights::Transformed& NodeWeights::transformed(const Tiling& tiling) const {
  const std::lock_guard lock(mutex_);
  if (const auto found = transformed_.find(tiling); found != transformed_.end()) return found->second;
  return transformed_.emplace(tiling, transform(plain_rows(), shape_, tiling, kernels_, later_memory_)).first->second;
}

}  // namespace mxflow::runtime::cpu
