// Holding an input to the shape that ONNX prescribes, where the core operators would broadcast or reshape it.
// What the types show to be wrong is refused at once, and the rest when the sizes are known. `role` names the input.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// x, which must have the sizes in these int64 lists, one after another.
Value* require_sizes(NodeContext& node, Value* x, llvm::ArrayRef<Value*> sizes);

// x, which must have the shape of `model`.
Value* require_shape_of(NodeContext& node, Value* x, Value* model, std::string_view role);

// The one element of x, with rank 0. Null stays null.
Value* require_scalar(NodeContext& node, Value* x, std::string_view role);

// `function` of x and `other`, which must broadcast to x's shape.
Value* broadcast_onto(NodeContext& node, dfp::BinaryFunction function, Value* x, Value* other, std::string_view role);

}  // namespace mxflow::importer
