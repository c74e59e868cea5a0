// Holding an input to the shape that ONNX prescribes.
#include "compiler/importer/operators/expected_shape.h"

#include <algorithm>

namespace mxflow::importer {
namespace {

// Whether broadcasting x with `other` surely gives x's shape, unless it fails.
bool cannot_enlarge(const dfp::TensorType& x, const dfp::TensorType& other) {
  if (!other.has_rank() || other.rank() > (x.has_rank() ? x.rank() : 0)) return false;
  for (int64_t axis = -other.rank(); axis < 0; ++axis) {
    if (other.dim(axis) != dfp::Dim(1) && !same(other.dim(axis), x.dim(axis)) && !conflict(x.dim(axis), 1))
      return false;
  }
  return true;
}

}  // namespace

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

Value* require_scalar(NodeContext& node, Value* x, std::string_view role) {
  if (x == nullptr || x->type().shape == dfp::Dims()) return x;
  for (const dfp::Dim dim : x->type().shape.value_or(dfp::Dims())) {
    if (conflict(dim, 1)) invalid("{} must be one element, not {}", role, to_string(x->type()));
  }
  return node.reshape(x, {});
}

Value* broadcast_onto(NodeContext& node, dfp::BinaryFunction function, Value* x, Value* other, std::string_view role) {
  Value* result = node.binary(function, x, other);
  if (!compatible(result->type(), x->type())) {
    invalid("{} is {}, which does not broadcast to {}", role, to_string(other->type()), to_string(x->type()));
  }
  return cannot_enlarge(x->type(), other->type()) ? result : node.reshape_to(result, {node.shape(x)});
}

}  // namespace mxflow::importer
