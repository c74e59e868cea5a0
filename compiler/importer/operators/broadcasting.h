// The forms of broadcasting that are narrower than NumPy's, which is what the core operators do.
//
// Where the types leave it open whether an operand fits, these add nodes that fail at run time if it does not.
#pragma once

#include <utility>

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// `operand`, ready to be combined with x without changing x's shape.
Value* broadcast_onto(NodeContext& node, Value* operand, Value* x);

// Two operands that must have one shape.
std::pair<Value*, Value*> without_broadcasting(NodeContext& node, Value* a, Value* b);

// The two inputs of an element-wise operator. Before opset 7, attributes say whether and where the second broadcasts.
std::pair<Value*, Value*> paired_inputs(NodeContext& node);

// `list`, which must have one entry for each index along x's `axis`. `role` names it in messages.
Value* list_along(NodeContext& node, Value* list, Value* x, int64_t axis, std::string_view role);

// A list in the shape [channels, 1, ...], which broadcasts along axis 1 of x.
Value* along_channels(NodeContext& node, Value* list, Value* x);

// x [batch, channels, any...] in the shape [batch, channels, rest].
Value* as_batch_of_channels(NodeContext& node, Value* x);

}  // namespace mxflow::importer
