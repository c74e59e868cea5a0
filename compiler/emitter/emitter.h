// Turning the IR into the model that a DFP stores.
#pragma once

#include "compiler/ir/graph.h"
#include "dfp-format/core/model.h"

namespace mxflow::emitter {

// The model shares its constants with the graph, and does not need the graph afterwards.
dfp::Model emit(const ir::Graph& graph);

}  // namespace mxflow::emitter
