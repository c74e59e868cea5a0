// What Softmax shares with its quantised form.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// Before opset 13, it normalises over all the axes from `op.axis` on, as one.
Value* softmax_in_opset(NodeContext& node, Value* x, const dfp::Softmax& op, int64_t opset);

}  // namespace mxflow::importer
