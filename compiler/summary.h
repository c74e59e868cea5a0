// Counting what a compiled model holds and costs.
#pragma once

#include "dfp-format/graph/graph.h"
#include "mxflow/compiler.h"

namespace mxflow {

// Fills in all but `source_nodes`.
ModelSummary summarize(const ir::Graph& model);

}  // namespace mxflow
