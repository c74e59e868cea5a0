// Computing a single node at once.
#pragma once

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime {

// The kernel gets no pool. Null stands for an absent operand. Throws as the rule or the kernel does.
std::vector<dfp::TensorPtr> evaluate_with(const std::function<Kernel(const Call&)>& make_kernel, const dfp::Op& op,
                                          std::span<const dfp::TensorPtr> inputs);

}  // namespace mxflow::runtime
