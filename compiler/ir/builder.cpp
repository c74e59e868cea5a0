// Adding nodes and constants at one place in a graph.
#include "compiler/ir/builder.h"

#include "dfp-format/ops/movement.h"
#include "dfp-format/ops/shape.h"

namespace mxflow::ir {

Node* Builder::node(dfp::Op op, llvm::ArrayRef<Value*> inputs, std::vector<std::unique_ptr<Region>> regions) {
  auto created = std::make_unique<Node>(std::move(op), inputs, std::move(regions));
  created->origins = origins_;
  return region_->insert(std::move(created), before_);
}

Value* Builder::ints(const Ints& values) {
  return constant(dfp::tensor_from_ints(ElementType::kInt64, {std::ssize(values)}, values));
}

Value* Builder::scalar(ElementType type, double value) {
  return constant(dfp::tensor_from_doubles(type, {}, {&value, 1}));
}

Value* Builder::transpose(Value* x, Ints permutation) { return add(dfp::Transpose{std::move(permutation)}, {x}); }

Value* Builder::reshape(Value* x, const Ints& shape) { return add(dfp::Reshape{}, {x, ints(shape)}); }

}  // namespace mxflow::ir
