// Rounding a float32 matrix to levels that have a scale for each block.
#pragma once

#include <cmath>

#include "compiler/ir/blocked_matrix.h"

namespace mxflow::precision {

struct RoundingError {
  double noise = 0;
  double signal = 0;

  void add(double exact, double rounded) {
    noise += (rounded - exact) * (rounded - exact);
    signal += exact * exact;
  }
  double share() const { return signal > 0 ? std::sqrt(noise / signal) : 0; }
};

// Of 4 or 8 bits. The blocks run along `depth_axis`, and the weights must be finite.
ir::BlockedMatrix to_blocks(const Tensor& matrix, int64_t depth_axis, int64_t bits, RoundingError& error);

}  // namespace mxflow::precision
