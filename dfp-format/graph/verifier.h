// Checking that a graph means something.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// Throws unless every value is used in scope, every node satisfies its operator's rule with types that agree with it,
// and the description fits the ports. It reads no constant from a file.
void verify(const Graph& graph);

// Runs a pass, frees the constants that it left unused, and verifies the graph.
void run_pass(const std::function<void(Graph&)>& pass, Graph& graph);

}  // namespace mxflow::ir
