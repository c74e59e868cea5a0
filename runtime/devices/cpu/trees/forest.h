// The tuned kernel of decision trees whose weights are summed.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"
#include "runtime/devices/cpu/weights/weight_store.h"

namespace mxflow::runtime::cpu {

// Null for a node that the kernel does not take.
const Packed* pack_forest(const ir::Node& node, WeightStore& store);

std::optional<Kernel> make_forest(const Call& call, const Target& target);

}  // namespace mxflow::runtime::cpu
