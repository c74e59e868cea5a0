// Holding an input to the shape that ONNX prescribes, where the core operators would broadcast or reshape it.
// What the types show to be wrong is refused at once, and the rest when the sizes are known.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// x, which must have the sizes in these int64 lists, one after another.
Value* require_sizes(NodeContext& node, Value* x, llvm::ArrayRef<Value*> sizes);

// x, which must have the shape of `model`. `role` names x in messages.
Value* require_shape_of(NodeContext& node, Value* x, Value* model, std::string_view role);

}  // namespace mxflow::importer
