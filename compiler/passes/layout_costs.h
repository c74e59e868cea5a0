// Estimating, for each node, what it costs and saves to move a transpose from its operands to its results.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "compiler/passes/rewriting.h"

namespace mxflow::passes {

// The elements of a tensor, with a guess for each open size. Costs are in elements transposed.
double estimated_size(std::span<const Dim> shape);
double estimated_size(const Value& value);

struct LayoutCost {
  // Of transposes on the results, once they have sunk to their cheapest places. Negative if they cancel others.
  double results = 0;
  // For each operand: this node's part of what is saved when the operand's transpose goes. It is 0 if the transpose
  // stays for another user's sake.
  llvm::SmallVector<double, 4> savings;
};

// `sinks(node, index)` says whether a transpose can move from that operand to the results. The estimate does not know
// the permutations, and takes any two transposes that meet to cancel.
llvm::DenseMap<const Node*, LayoutCost> estimate_layout_costs(const Graph& graph,
                                                              llvm::function_ref<bool(const Node&, size_t)> sinks);

}  // namespace mxflow::passes
