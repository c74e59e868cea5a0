// Rounding weights so that their errors cancel, without any samples.
#pragma once

#include <span>

#include "mxflow/tensor.h"

namespace mxflow::mxa {

// From weights [taps..., inputs, outputs] and a scale for each output, to whole numbers of at most `largest` in
// magnitude. Each is within a step of its weight, unless that is beyond them.
Tensor balanced_levels(const Tensor& weights, std::span<const float> scales, float largest);

}  // namespace mxflow::mxa
