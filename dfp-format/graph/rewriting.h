// Looking at a node's operands, and putting other values in its place.
#pragma once

#include <optional>

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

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

// A new node just before `place`, with its origins.
Node* add_before(Node& place, dfp::Op op, const Values& inputs, Regions regions = {});

// Gives the uses of the node's outputs to `values`, and erases the node and those that fed only it. What the outputs'
// types said is kept.
void replace(Node& node, std::span<Value* const> values);
inline void replace(Node& node, Value* value) { replace(node, std::span(&value, 1)); }

// Frees the elements of a constant that has lost its last use, so that a model's weights are never held twice.
void release_if_unused(Value* constant);

}  // namespace mxflow::ir
