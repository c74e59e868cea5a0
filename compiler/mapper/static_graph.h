// The form of a model that the mapper works on.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::mapper {

// The model with an open batch set to 1, what follows from that folded, and no fused groups.
ir::Graph static_graph(const ir::Graph& model);

}  // namespace mxflow::mapper
