// Weights rearranged for the register-tile kernel.
#include "runtime/devices/cpu/weights/packed_weights.h"

#include <algorithm>
#include <cstring>

namespace mxflow::runtime::cpu {

namespace {

void pack_part(const float* values, const PanelLayout::Panel& part, int64_t row, float* packed) {
  constexpr int64_t kRun = 8;  // A copy of a size that the compiler knows is a few moves, and no call.
  const float* source = values + part.column;
  float* target = packed + part.offset + row * part.width;
  int64_t i = 0;
  for (; i + kRun <= part.columns; i += kRun) std::memcpy(target + i, source + i, kRun * sizeof(float));
  for (; i < part.width; ++i) target[i] = i < part.columns ? source[i] : 0;
}

}  // namespace

PanelLayout::PanelLayout(const WeightShape& shape, const Kernels& kernels)
    : shape_(shape),
      lanes_(shape.by_column ? 1 : kernels.lanes),
      panel_width_(shape.by_column ? 1 : kernels.panel_width),
      panels_per_group_(divide_up(shape.columns, panel_width_)),
      group_floats_(shape.depth * round_up(shape.columns, lanes_)) {}

PanelLayout::Panel PanelLayout::panel(int64_t index) const {
  const int64_t group = index < panels_per_group_ ? 0 : index / panels_per_group_;
  const int64_t first = (index - group * panels_per_group_) * panel_width_;
  const int64_t columns = std::min(panel_width_, shape_.columns - first);
  return {group, group * shape_.columns + first, columns, columns == panel_width_ ? columns : round_up(columns, lanes_),
          group * group_floats_ + first * shape_.depth};
}

PanelLayout PanelLayout::in_runs_of(int64_t columns) const {
  PanelLayout runs = *this;
  runs.panel_width_ = columns;
  runs.panels_per_group_ = divide_up(shape_.columns, columns);
  return runs;
}

void PanelLayout::pack(const float* source, Range panels, float* packed) const {
  // A band of rows at a time, so that the source is read while it is in cache.
  constexpr int64_t kBandRows = 32;
  const int64_t stride = shape_.groups * shape_.columns;
  for (int64_t band = 0; band < shape_.depth; band += kBandRows) {
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const Panel part = panel(index);
      for (int64_t row = band; row < std::min(band + kBandRows, shape_.depth); ++row) {
        pack_part(source + row * stride, part, row, packed);
      }
    }
  }
}

void PanelLayout::pack_row(const float* values, int64_t row, float* packed) const {
  for (int64_t index = 0; index < panels(); ++index) pack_part(values, panel(index), row, packed);
}

void PanelLayout::unpack_row(const float* packed, int64_t row, float* values) const {
  for (int64_t index = 0; index < panels(); ++index) {
    const Panel part = panel(index);
    std::copy_n(packed + part.offset + row * part.width, part.columns, values + part.column);
  }
}

void PanelLayout::unpack_column(const float* packed, int64_t column, float* values) const {
  const Panel part = panel(column / panel_width_);
  for (int64_t row = 0; row < shape_.depth; ++row)
    values[row] = packed[part.offset + row * part.width + column - part.column];
}

// A vector of the register tile costs about as much as half its lanes in dot products.
bool prefers_dots(int64_t columns, int64_t run, const Kernels& kernels) {
  return 2 * columns < kernels.lanes && run >= 2 * kernels.lanes;
}

}  // namespace mxflow::runtime::cpu
