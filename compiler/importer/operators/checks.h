// Checks on an operator's inputs that the graph makes itself where the importer cannot.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// `x`, which must have that rank, as a value that is known to have it. `role` names it in messages.
Value* with_rank(NodeContext& node, Value* x, int64_t rank, std::string_view role);

// `x`, which must be one element, as a scalar.
Value* as_scalar(NodeContext& node, Value* x, std::string_view role);

// `x` as a list, if it is known to have more axes, as a row of a matrix has. Null stays null.
Value* as_list(NodeContext& node, Value* x);

// `x`, if every bool in `condition` is true. Otherwise the run ends with `message`. It copies `x`.
Value* provided(ir::Builder& builder, Value* x, Value* condition, std::string message);

// Bools that tell which of two lists' sizes are equal.
Value* are_equal(NodeContext& node, Value* sizes, Value* others);

// `x`, which must have the sizes in the int64 list `shape`. As with `provided`, an empty `x` passes.
Value* with_shape(NodeContext& node, Value* x, Value* shape, std::string message);

// The same for the sizes in these lists, one after another. The result surely has them, also if `x` is empty.
Value* with_sizes(NodeContext& node, Value* x, llvm::ArrayRef<Value*> sizes, std::string_view role);

// `x`, which must have the shape of `model`. `role` names it in messages.
Value* with_shape_of(NodeContext& node, Value* x, Value* model, std::string_view role);

}  // namespace mxflow::importer
