// Holding an input to the shape that ONNX prescribes.
#include "compiler/importer/operators/expected_shape.h"

#include <algorithm>

namespace mxflow::importer {

// Two shapes are equal if each has as many elements as their broadcast.
Value* require_sizes(NodeContext& node, Value* x, llvm::ArrayRef<Value*> sizes) {
  Value* shape = node.concat(sizes);
  return node.reshape_to(node.expand(node.reshape_to(x, {shape}), node.shape(x)), {shape});
}

Value* require_shape_of(NodeContext& node, Value* x, Value* model, std::string_view role) {
  const dfp::TensorType expected{x->type().element, model->type().shape};
  if (!compatible(x->type(), expected)) {
    invalid("{} is {}, but must be {}", role, to_string(x->type()), to_string(expected));
  }
  const bool is_sure = expected.has_rank() && x->type().shape == expected.shape &&
                       std::count(expected.shape->begin(), expected.shape->end(), dfp::Dim()) == 0;
  return is_sure ? x : require_sizes(node, x, {node.shape(model)});
}

}  // namespace mxflow::importer
