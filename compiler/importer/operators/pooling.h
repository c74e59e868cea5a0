// What pooling shares with its quantised and blocked forms.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// The average pooling of x that the node's attributes describe, as in AveragePool of that opset.
Value* average_pool(NodeContext& node, Value* x, int64_t opset, bool channels_last = false);

// The same for MaxPool, with all its attributes but `storage_order`.
Value* max_pool(NodeContext& node, Value* x, bool channels_last = false);

Value* pool_globally(NodeContext& node, dfp::ReduceFunction function, Value* x);

}  // namespace mxflow::importer
