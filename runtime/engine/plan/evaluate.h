// Computing a single node at once.
#pragma once

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime {

// The operands have their contents, or are null, and `types` is what the operator's rule says of them. The kernel gets
// no pool. Throws as it does.
std::vector<dfp::TensorPtr> evaluate_with(const std::function<Kernel(const Call&)>& make_kernel, const dfp::Op& op,
                                          const std::vector<const dfp::Fact*>& operands, const dfp::Types& types);

}  // namespace mxflow::runtime
