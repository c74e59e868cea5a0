// Which inputs make each output of a resize, axis by axis. Every device resamples from these tables.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/ops/resize.h"

namespace mxflow::runtime::reference {

// Along one axis, output o is the sum over t < count of weights[o * count + t] * input[indices[o * count + t]].
// Indices are always in range. Nearest sampling, and an axis that does not change, have one tap of weight 1.
struct ResizeTaps {
  int64_t count = 1;
  std::vector<int64_t> indices;
  std::vector<float> weights;
  // Empty, or for each output whether it falls outside the input and takes the extrapolation value.
  std::vector<bool> outside;
  std::shared_ptr<const dfp::Charge> charge;
};

// Whether every output along the axis is the input at the same index.
bool is_unchanged(const dfp::ResizeAxis& axis);

ResizeTaps resize_taps(const dfp::Resize& op, const dfp::ResizeAxis& axis);

// Keys's cubic with the coefficient `a`, at a distance `d` of 0 or more.
double cubic_weight(double d, double a);

}  // namespace mxflow::runtime::reference
