// Checks on an operator's inputs that the graph makes itself where the importer cannot.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// `x`, which must have that rank, as a value that is known to have it. `role` names it in messages.
Value* with_rank(NodeContext& node, Value* x, int64_t rank, std::string_view role);

// `x`, which must be one element, as a scalar.
Value* as_scalar(NodeContext& node, Value* x, std::string_view role);

// `x`, if every bool in `condition` is true. Otherwise the run ends with `message`. It copies `x`.
Value* provided(ir::Builder& builder, Value* x, Value* condition, std::string message);

}  // namespace mxflow::importer
