// Weights rearranged for the register-tile kernel.
#include "runtime/devices/cpu/packed_weights.h"

#include <algorithm>

namespace mxflow::runtime::cpu {

PanelLayout::PanelLayout(const WeightShape& shape, const Kernels& kernels)
    : shape_(shape),
      lanes_(kernels.lanes),
      panel_width_(kernels.panel_width),
      panels_per_group_(divide_up(shape.columns, panel_width_)),
      group_floats_(shape.depth * round_up(shape.columns, lanes_)) {}

PanelLayout::Panel PanelLayout::panel(int64_t index) const {
  const int64_t group = index / panels_per_group_;
  const int64_t first = index % panels_per_group_ * panel_width_;
  const int64_t columns = std::min(panel_width_, shape_.columns - first);
  return {group, group * shape_.columns + first, columns, round_up(columns, lanes_),
          group * group_floats_ + first * shape_.depth};
}

void PanelLayout::pack(const float* source, Range panels, float* packed) const {
  // A band of rows at a time, so that the source is read while it is in cache.
  constexpr int64_t kBandRows = 32;
  const int64_t stride = shape_.groups * shape_.columns;
  for (int64_t band = 0; band < shape_.depth; band += kBandRows) {
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const Panel part = panel(index);
      for (int64_t row = band; row < std::min(band + kBandRows, shape_.depth); ++row) {
        float* target = packed + part.offset + row * part.width;
        std::copy_n(source + row * stride + part.column, part.columns, target);
        std::fill(target + part.columns, target + part.width, 0.0F);
      }
    }
  }
}

float* WeightMemory::allocate(int64_t floats) {
  constexpr int64_t kLargestSpare = int64_t{8} << 20;
  floats = round_up(floats, kLineFloats);
  if (blocks_.empty() || used_ + floats > blocks_.back().element_count()) {
    // Blocks grow with the model. The part of one that is never written takes no memory.
    const int64_t size = floats + std::min(2 * total_, kLargestSpare);
    blocks_.emplace_back(ElementType::kFloat32, dfp::Ints{size});
    used_ = 0;
  }
  float* memory = blocks_.back().elements<float>().data() + used_;
  used_ += floats;
  total_ += floats;
  return memory;
}

}  // namespace mxflow::runtime::cpu
