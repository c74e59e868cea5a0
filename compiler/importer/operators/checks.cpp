// Checks on an operator's inputs that the graph makes itself where the importer cannot.
#include "compiler/importer/operators/checks.h"

#include <algorithm>

#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/ops/indexing.h"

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

Value* provided(ir::Builder& builder, Value* x, Value* condition, std::string message) {
  const std::optional<Ints> known = ir::known_numbers(*condition);
  if (known && std::count(known->begin(), known->end(), 0) == 0) return x;
  return builder.add(dfp::Require{std::move(message)}, {x, condition});
}

}  // namespace mxflow::importer
