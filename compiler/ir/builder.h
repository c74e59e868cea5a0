// Adding nodes and constants at one place in a graph.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/reduction.h"
#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// As the end of a range of axes or indices.
inline constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

class Builder {
 public:
  // Appends to `region`. New nodes get `origins`.
  Builder(Graph& graph, Region& region, std::vector<dfp::Origin> origins = {})
      : graph_(&graph), region_(&region), origins_(std::move(origins)) {}
  // Inserts before `node`. New nodes get its origins.
  Builder(Graph& graph, Node& node) : graph_(&graph), region_(node.parent()), before_(&node), origins_(node.origins) {}

  Graph& graph() const { return *graph_; }
  Region& region() const { return *region_; }
  // Appends to another region, with the same origins.
  Builder in(Region& region) const { return {*graph_, region, origins_}; }

  // Throws if the operator's rule rejects the inputs.
  Node* node(dfp::Op op, llvm::ArrayRef<Value*> inputs, std::vector<std::unique_ptr<Region>> regions = {});
  // The same for an operator with one result.
  Value* add(dfp::Op op, llvm::ArrayRef<Value*> inputs) { return node(std::move(op), inputs)->output(); }

  Value* constant(Tensor tensor) { return graph_->add_constant(dfp::share(std::move(tensor))); }
  // An int64 list.
  Value* ints(const Ints& values);
  // A tensor of rank 0.
  Value* scalar(ElementType type, double value);

  // An int64 of rank 0.
  Value* index(int64_t value);
  // A tensor of rank 0 with x's element type.
  Value* like(const Value* x, double value) { return scalar(x->type().element, value); }

  // `x` itself if it has that type already.
  Value* cast(Value* x, ElementType to);
  Value* unary(dfp::UnaryFunction function, Value* x, float alpha = 0, float beta = 0);
  Value* binary(dfp::BinaryFunction function, Value* a, Value* b) { return add(dfp::Binary{function}, {a, b}); }
  Value* plus(Value* a, Value* b) { return binary(dfp::BinaryFunction::kAdd, a, b); }
  Value* minus(Value* a, Value* b) { return binary(dfp::BinaryFunction::kSubtract, a, b); }
  Value* times(Value* a, Value* b) { return binary(dfp::BinaryFunction::kMultiply, a, b); }
  Value* over(Value* a, Value* b) { return binary(dfp::BinaryFunction::kDivide, a, b); }
  Value* equal(Value* a, Value* b) { return add(dfp::Compare{dfp::Comparison::kEqual}, {a, b}); }
  Value* less(Value* a, Value* b) { return add(dfp::Compare{dfp::Comparison::kLess}, {a, b}); }
  Value* less_or_equal(Value* a, Value* b) { return add(dfp::Compare{dfp::Comparison::kLessOrEqual}, {a, b}); }
  Value* logical_not(Value* x) { return equal(x, scalar(ElementType::kBool, 0)); }
  Value* select(Value* condition, Value* a, Value* b) { return add(dfp::Select{}, {condition, a, b}); }
  Value* reduce(dfp::ReduceFunction function, Value* x, const Ints& axes, bool keep_dims = false);
  Value* matmul(Value* a, Value* b);

  // The sizes of axes [start, end), as an int64 list. Negative bounds count from the end.
  Value* shape(Value* x, int64_t start = 0, int64_t end = kToTheEnd);
  // The size of one axis, as a list of one.
  Value* size(Value* x, int64_t axis) { return shape(x, axis, axis == -1 ? kToTheEnd : axis + 1); }
  // The int64 list 0, 1, ..., count - 1.
  Value* iota(Value* count);

  Value* transpose(Value* x, Ints permutation);
  // `shape` is read as by dfp::Reshape without `allow_zero`.
  Value* reshape(Value* x, const Ints& shape);
  // To the sizes in these int64 lists, one after another. A 0 among them is a size, so use no -1 beside an open one.
  Value* reshape_to(Value* x, llvm::ArrayRef<Value*> sizes);
  Value* unsqueeze(Value* x, const Ints& axes);
  Value* squeeze(Value* x, const Ints& axes);
  Value* expand(Value* x, Value* shape);
  Value* concat(llvm::ArrayRef<Value*> parts, int64_t axis = 0);
  Value* gather(Value* x, Value* indices, int64_t axis = 0);
  Value* reverse(Value* x, const Ints& axes);
  // The computed bounds are lists of one.
  Value* slice(Value* x, int64_t axis, Value* start, Value* end);
  Value* slice(Value* x, int64_t axis, int64_t start, int64_t end) {
    return slice(x, axis, ints({start}), ints({end}));
  }

 private:
  Graph* graph_;
  Region* region_;
  Node* before_ = nullptr;
  std::vector<dfp::Origin> origins_;
};

}  // namespace mxflow::ir
