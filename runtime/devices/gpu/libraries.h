// Handing products and attention to the GPU maker's libraries, with launches for what those leave.
#pragma once

#include "runtime/devices/gpu/operators.h"
#include "runtime/devices/gpu/steps.h"

namespace mxflow::runtime::gpu {

// These add nothing, and return false, if no library does it. They choose the shape's precision and epilogue.
[[nodiscard]] bool add_by_library(Sequence& sequence, const ProductShape& shape, int64_t input_elements,
                                  const Launch::Argument& weights, const StepList& steps, const Target& target);
// The weights must be a filter.
[[nodiscard]] bool add_by_library(Sequence& sequence, const Call& convolution, const std::vector<dfp::WindowAxis>& axes,
                                  const StepList& steps, const Target& target);
[[nodiscard]] bool add_by_library(Sequence& sequence, const Call& attention, const Target& target);

// Such as "half conv 3x3, by library".
std::string name_of_product(std::string_view name, const Sequence& sequence, const Target& target);

}  // namespace mxflow::runtime::gpu
