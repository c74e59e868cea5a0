// Weights rearranged for the register-tile kernel, which reads them from start to end.
#pragma once

#include <compare>
#include <functional>

#include "runtime/devices/cpu/microkernels/kernels.h"
#include "runtime/devices/cpu/platform/tasks.h"

namespace mxflow::runtime::cpu {

// A row-major matrix [depth, groups * columns].
struct WeightShape {
  int64_t depth = 0;
  int64_t groups = 1;
  int64_t columns = 0;
  bool by_column = false;  // For Kernels::dots: each panel is one column, without padding.

  auto operator<=>(const WeightShape&) const = default;
};

// Gives a row of such a matrix as floats, which it may first write to `room`.
using RowReader = std::function<const float*(int64_t row, float* room)>;

// Each group's columns are cut into panels as wide as the register tile, of which the last may be narrower. The
// panels follow one another, each a row-major matrix padded with zeros to whole vectors.
class PanelLayout {
 public:
  struct Panel {
    int64_t group;
    int64_t column;  // Among all groups' columns.
    int64_t columns;
    int64_t width;  // With the padding.
    int64_t offset;
  };

  PanelLayout(const WeightShape& shape, const Kernels& kernels);

  int64_t panels() const { return shape_.groups * panels_per_group_; }
  int64_t padded_columns() const { return floats() / shape_.depth; }
  int64_t floats() const { return shape_.groups * group_floats_; }
  Panel panel(int64_t index) const;
  // The same memory, with runs of neighbouring panels counted as one. `columns` is a multiple of a panel's.
  PanelLayout in_runs_of(int64_t columns) const;

  // These copy one row of the matrix to its places in `packed`, and back.
  void pack_row(const float* values, int64_t row, float* packed) const;
  void unpack_row(const float* packed, int64_t row, float* values) const;
  // For one group.
  void unpack_column(const float* packed, int64_t column, float* values) const;
  // Writes the given panels of `source` to their places in `packed`.
  void pack(const float* source, Range panels, float* packed) const;

 private:
  WeightShape shape_;
  int64_t lanes_;
  int64_t panel_width_;
  int64_t panels_per_group_;
  int64_t group_floats_;
};

// For a product that has these many columns in each group, and reads runs of that length.
bool prefers_dots(int64_t columns, int64_t run, const Kernels& kernels);

}  // namespace mxflow::runtime::cpu
