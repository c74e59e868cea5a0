// Looking at a node's operands, and putting other values in its place.
#pragma once

#include <optional>

#include "compiler/ir/builder.h"

namespace mxflow::passes {

using ir::Builder;
using ir::Dim;
using ir::Dims;
using ir::Graph;
using ir::Ints;
using ir::Node;
using ir::TensorType;
using ir::Value;
using ir::Values;

// The operator that computes `value`, if it is a T.
template <dfp::Operator T>
const T* made_by(const Value* value) {
  return value->producer() != nullptr ? value->producer()->as<T>() : nullptr;
}

// The node that alone reads a node's output, if it is in the same region.
Node* next_in_chain(const Node& node);

// The number that every element of a constant equals. Nothing for an absent, empty or computed value.
std::optional<double> uniform_value(const Value* value);

// Whether broadcasting x with `other` surely gives x's shape.
bool keeps_shape(const TensorType& x, const TensorType& other);

// Gives the uses of the node's outputs to `values`, and erases the node and those that fed only it. What the outputs'
// types said is kept.
void replace(Node& node, llvm::ArrayRef<Value*> values);

// Frees the elements of a constant that has lost its last use, so that a model's weights are never held twice.
void release_if_unused(Value* constant);

}  // namespace mxflow::passes
