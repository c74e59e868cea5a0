// Looking at a node's operands, and putting other values in its place.
#include "dfp-format/graph/rewriting.h"

#include <cstring>

namespace mxflow::ir {

Node* next_in_chain(const Node& node) {
  Node* user = node.output()->only_user();
  return user != nullptr && user->parent() == node.parent() ? user : nullptr;
}

std::optional<double> uniform_value(const Value* value) {
  const Tensor* tensor = value != nullptr ? value->constant() : nullptr;
  if (tensor == nullptr || tensor->element_count() == 0) return std::nullopt;
  const std::span<const std::byte> bytes = tensor->bytes();
  const size_t size = dfp::size_of(tensor->type());
  if (std::memcmp(bytes.data() + size, bytes.data(), bytes.size() - size) != 0) return std::nullopt;
  return dfp::to_doubles({tensor->type(), {}, bytes.data()})[0];
}

bool keeps_shape(const TensorType& x, const TensorType& other) {
  if (!other.has_rank() || other.rank() > (x.has_rank() ? x.rank() : 0)) return false;
  for (int64_t axis = -other.rank(); axis < 0; ++axis) {
    if (other.dim(axis) != Dim(1) && !same(other.dim(axis), x.dim(axis))) return false;
  }
  return true;
}

Node* add_before(Node& place, dfp::Op op, const Values& inputs, Regions regions) {
  auto node = std::make_unique<Node>(std::move(op), inputs, std::move(regions));
  node->origins = place.origins;
  return place.parent()->insert(std::move(node), &place);
}

void replace(Node& node, std::span<Value* const> values) {
  for (size_t index = 0; index < values.size(); ++index) {
    Value* old = node.output(index);
    Value* value = values[index];
    // An input's type is the caller's contract, and what holds within a region need not hold outside it.
    const bool is_local = value->producer() != nullptr && value->producer()->parent() == node.parent();
    if (is_local && compatible(value->type(), old->type())) value->fact.type = merge(value->type(), old->type());
    old->replace_uses_with(value);
  }
  erase_if_unused(&node);
}

void release_if_unused(Value* constant) {
  if (constant != nullptr && !constant->is_used()) constant->fact.value.reset();
}

}  // namespace mxflow::ir
