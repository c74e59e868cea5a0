// Adding nodes and constants at one place in a graph.
#pragma once

#include "compiler/ir/graph.h"
#include "dfp-format/ops/elementwise.h"

namespace mxflow::ir {

class Builder {
 public:
  // Appends to `region`. New nodes get `origins`.
  Builder(Graph& graph, Region& region, std::vector<dfp::Origin> origins = {})
      : graph_(&graph), region_(&region), origins_(std::move(origins)) {}
  // Inserts before `node`. New nodes get its origins.
  Builder(Graph& graph, Node& node) : graph_(&graph), region_(node.parent()), before_(&node), origins_(node.origins) {}

  Graph& graph() const { return *graph_; }

  // Throws if the operator's rule rejects the inputs.
  Node* node(dfp::Op op, llvm::ArrayRef<Value*> inputs, std::vector<std::unique_ptr<Region>> regions = {});
  // The same for an operator with one result.
  Value* add(dfp::Op op, llvm::ArrayRef<Value*> inputs) { return node(std::move(op), inputs)->output(); }

  Value* constant(Tensor tensor) { return graph_->add_constant(dfp::share(std::move(tensor))); }
  // An int64 list.
  Value* ints(const Ints& values);
  // A tensor of rank 0.
  Value* scalar(ElementType type, double value);

  Value* binary(dfp::BinaryFunction function, Value* a, Value* b) { return add(dfp::Binary{function}, {a, b}); }
  Value* transpose(Value* x, Ints permutation);
  // `shape` is read as by dfp::Reshape without `allow_zero`.
  Value* reshape(Value* x, const Ints& shape);

 private:
  Graph* graph_;
  Region* region_;
  Node* before_ = nullptr;
  std::vector<dfp::Origin> origins_;
};

}  // namespace mxflow::ir
