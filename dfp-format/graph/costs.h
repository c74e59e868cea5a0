// What a graph's nodes and weights cost.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// Of one run. Absent where a shape is open, or there is a branch or a loop.
std::optional<double> flops_of(const Node& node);
std::optional<double> flops_of(const Region& region);

uint64_t weight_bytes_of(const Graph& graph);

}  // namespace mxflow::ir
