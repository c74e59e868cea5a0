// What average pooling shares with its quantised form.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// The average pooling of x that the node's attributes describe, as in AveragePool of that opset.
Value* average_pool(NodeContext& node, Value* x, int64_t opset, bool channels_last = false);

}  // namespace mxflow::importer
