// Checking that a graph is well formed.
#pragma once

#include "compiler/ir/graph.h"

namespace mxflow::ir {

// Throws unless every use is in scope and after its definition, every node satisfies its operator's rule with types
// that agree with it, and every port has a name.
void verify(const Graph& graph);

}  // namespace mxflow::ir
