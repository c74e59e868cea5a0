// The rewrite for dense prediction. It changes what a graph computes, so it is not in the table of passes.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::passes {

// Makes a network of unpadded windows give a result at every position of its first input. Throws, naming the node in
// the way, for any other. The graph must be as it was imported. Unless `keep_sizes`, the spatial sizes become open.
void make_dense(ir::Graph& graph, bool keep_sizes);

}  // namespace mxflow::passes
