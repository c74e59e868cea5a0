// Plain scalar kernels for every core operator and element type: the oracle for tests and for constant folding.
#pragma once

#include <span>
#include <vector>

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

// The kernel for any operator without regions. It runs on the calling thread.
Kernel make_kernel(const Call& call);

// Computes a node's results at once. Null stands for an absent operand. Throws as the rule or the kernel does.
std::vector<dfp::TensorPtr> evaluate(const dfp::Op& op, std::span<const dfp::TensorPtr> inputs);

}  // namespace mxflow::runtime::reference
