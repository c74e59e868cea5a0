// Copying nodes into another graph.
#include "dfp-format/graph/copier.h"

namespace mxflow::ir {

Value* Copier::copy_of(const Value* value) {
  if (value == nullptr) return nullptr;
  Value*& copy = copies_[value];
  if (copy != nullptr) return copy;
  if (!value->is_constant()) fail(ErrorKind::kInternal, "a value is copied before it is defined");
  return copy = value->fact.value ? target_.add_constant(value->fact.value)
                                  : target_.add_constant(value->type(), value->read);
}

void Copier::copy(const Node& node, Region& target, Node* before) {
  Values inputs = node.inputs();
  for (Value*& input : inputs) input = copy_of(input);
  Regions regions;
  for (const auto& region : node.regions()) copy(*region, *regions.emplace_back(std::make_unique<Region>()));
  Node* added =
      target.insert(std::make_unique<Node>(node.op(), inputs, std::move(regions), types_of(node.outputs())), before);
  added->origins = node.origins;
  for (size_t index = 0; index < node.output_count(); ++index) substitute(node.output(index), added->output(index));
}

void Copier::copy(const Region& region, Region& target) {
  for (const Value* argument : region.arguments()) substitute(argument, target.add_argument(argument->type()));
  for (const Node& node : region.nodes()) copy(node, target);
  for (const Value* result : region.results()) target.add_result(copy_of(result));
}

Graph::Graph(const Graph& other) : Description(other) { Copier(*this).copy(other.body(), body()); }

}  // namespace mxflow::ir
