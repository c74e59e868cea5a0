// Adding nodes and constants at one place in a graph.
#include "compiler/ir/builder.h"

#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/core/ops/generator.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::ir {

Node* Builder::node(dfp::Op op, llvm::ArrayRef<Value*> inputs, std::vector<std::unique_ptr<Region>> regions) {
  auto created = std::make_unique<Node>(std::move(op), std::span(inputs.data(), inputs.size()), std::move(regions));
  created->origins = origins_;
  if (std::optional<Dims> elements = known_elements(*created)) created->output()->fact.elements = std::move(elements);
  return region_->insert(std::move(created), before_);
}

Value* Builder::ints(const Ints& values) {
  return constant(dfp::tensor_from_ints(ElementType::kInt64, {std::ssize(values)}, values));
}

Value* Builder::scalar(ElementType type, double value) {
  return constant(dfp::tensor_from_doubles(type, {}, {&value, 1}));
}

Value* Builder::index(int64_t value) { return constant(dfp::tensor_from_ints(ElementType::kInt64, {}, {&value, 1})); }

Value* Builder::cast(Value* x, ElementType to) { return x->type().element == to ? x : add(dfp::Cast{to}, {x}); }

Value* Builder::unary(dfp::UnaryFunction function, Value* x, float alpha, float beta) {
  return add(dfp::Unary{function, alpha, beta}, {x});
}

Value* Builder::reduce(dfp::ReduceFunction function, Value* x, const Ints& axes, bool keep_dims) {
  return add(dfp::Reduce{function, keep_dims}, {x, ints(axes)});
}

Value* Builder::matmul(Value* a, Value* b) { return add(dfp::MatMul{}, {a, b}); }

Value* Builder::shape(Value* x, int64_t start, int64_t end) { return add(dfp::Shape{start, end}, {x}); }

Value* Builder::iota(Value* count) { return add(dfp::Range{}, {index(0), count, index(1)}); }

Value* Builder::transpose(Value* x, Ints permutation) { return add(dfp::Transpose{std::move(permutation)}, {x}); }

Value* Builder::reshape(Value* x, const Ints& shape) { return add(dfp::Reshape{}, {x, ints(shape)}); }

Value* Builder::reshape_to(Value* x, llvm::ArrayRef<Value*> sizes) {
  return add(dfp::Reshape{.allow_zero = true}, {x, concat(sizes)});
}

Value* Builder::unsqueeze(Value* x, const Ints& axes) { return add(dfp::Unsqueeze{}, {x, ints(axes)}); }

Value* Builder::squeeze(Value* x, const Ints& axes) { return add(dfp::Squeeze{}, {x, ints(axes)}); }

Value* Builder::expand(Value* x, Value* shape) { return add(dfp::Expand{}, {x, shape}); }

Value* Builder::concat(llvm::ArrayRef<Value*> parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : add(dfp::Concat{axis}, parts);
}

Value* Builder::gather(Value* x, Value* indices, int64_t axis) { return add(dfp::Gather{axis}, {x, indices}); }

Value* Builder::reverse(Value* x, const Ints& axes) {
  Value* back = ints(Ints(axes.size(), -1));
  return add(dfp::Slice{}, {x, back, ints(Ints(axes.size(), -kToTheEnd)), ints(axes), back});
}

Value* Builder::slice(Value* x, int64_t axis, Value* start, Value* end) {
  return add(dfp::Slice{}, {x, start, end, ints({axis})});
}

}  // namespace mxflow::ir
