// Pooling over a sliding window.
#pragma once

#include "dfp-format/core/ops/window.h"

namespace mxflow::dfp {

// Padding takes no part in a maximum, and a NaN wins it. A window that holds no element gives the type's lowest
// finite value as its maximum, and 0 as its average or sum.
enum class PoolFunction { kMax, kAverage, kSum };
constexpr auto names_of(PoolFunction) { return std::array{"max", "average", "sum"}; }

// (x [batch, spatial..., channels]). An average or sum needs a floating type.
struct Pool {
  static constexpr Signature kSignature{.name = "pool"};
  PoolFunction function = PoolFunction::kMax;
  Ints kernel;
  Window window;
  bool ceil_mode = false;
  bool count_padding = false;  // An average's divisor counts padding, though not what `ceil_mode` overhangs beyond it.

  void fields(Fields& field) {
    field("function", function);
    field("kernel", kernel);
    window.fields(field);
    field("ceil_mode", ceil_mode);
    field("count_padding", count_padding);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // Needs static operands.
  std::vector<WindowAxis> axes(const Operands& operands) const;
};

// (x [batch, spatial..., channels]) -> int64: where the first maximum of each window lies, as a flat index into x laid
// out [batch, channels, spatial...]; -1 for a window that holds no element. With `column_major`, the first spatial
// axis runs fastest in that index.
struct PoolIndices {
  static constexpr Signature kSignature{.name = "pool_indices"};
  Ints kernel;
  Window window;
  bool ceil_mode = false;
  bool column_major = false;

  void fields(Fields& field) {
    field("kernel", kernel);
    window.fields(field);
    field("ceil_mode", ceil_mode);
    field("column_major", column_major);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // The pooling whose maxima this locates.
  Pool pool() const { return {.kernel = kernel, .window = window, .ceil_mode = ceil_mode}; }
};

}  // namespace mxflow::dfp
