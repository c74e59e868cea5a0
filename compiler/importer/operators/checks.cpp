// Checks on an operator's inputs that the graph makes itself where the importer cannot.
#include "compiler/importer/operators/checks.h"

#include <algorithm>

#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {

// A transpose with its axes written out takes no other rank, and the passes remove it once they know the rank.
Value* with_rank(NodeContext& node, Value* x, int64_t rank, std::string_view role) {
  if (!x->type().has_rank()) return rank == 0 ? node.reshape(x, {}) : node.transpose(x, dfp::first_axes(rank));
  if (x->type().rank() != rank) invalid("{} must have rank {}, but is {}", role, rank, to_string(x->type()));
  return x;
}

Value* as_scalar(NodeContext& node, Value* x, std::string_view role) {
  const dfp::Fact* fact = &x->fact;
  dfp::Operands({&fact, 1}).require_single(0, role);
  return x->type().shape == dfp::Dims() ? x : node.reshape(x, {});
}

Value* as_list(NodeContext& node, Value* x) {
  return x != nullptr && x->type().has_rank() && x->type().rank() > 1 ? node.reshape(x, {-1}) : x;
}

Value* provided(ir::Builder& builder, Value* x, Value* condition, std::string message) {
  const std::optional<Ints> known = ir::known_numbers(*condition);
  if (known && std::count(known->begin(), known->end(), 0) == 0) return x;
  return builder.add(dfp::Require{std::move(message)}, {x, condition});
}

// A difference, unlike a comparison, folds where the sizes are equal symbols.
Value* are_equal(NodeContext& node, Value* sizes, Value* others) {
  return node.equal(node.minus(sizes, others), node.index(0));
}

Value* with_shape(NodeContext& node, Value* x, Value* shape, std::string message) {
  const auto counted = [&](Value* sizes) { return node.concat({node.shape(sizes), sizes}); };
  Value* actual = counted(node.shape(x));
  return provided(node, x, are_equal(node, actual, counted(shape)), std::move(message));
}

Value* with_sizes(NodeContext& node, Value* x, llvm::ArrayRef<Value*> sizes, std::string_view role) {
  Value* shape = node.concat(sizes);
  return node.reshape_to(with_shape(node, x, shape, "the shape of " + std::string(role) + " is wrong"), shape);
}

Value* with_shape_of(NodeContext& node, Value* x, Value* model, std::string_view role) {
  const dfp::TensorType expected{x->type().element, model->type().shape};
  if (!compatible(x->type(), expected)) {
    invalid("{} is {}, but must be {}", role, to_string(x->type()), to_string(expected));
  }
  const auto& sizes = expected.shape;
  if (sizes && sizes == x->type().shape && std::ranges::none_of(*sizes, &dfp::Dim::is_unknown)) return x;
  return with_sizes(node, x, node.shape(model), role);
}

}  // namespace mxflow::importer
