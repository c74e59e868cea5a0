// Importing the inverse of a matrix, as a loop of Gauss-Jordan elimination in float64.
#include "compiler/importer/control_flow.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/linear.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/ordering.h"

namespace mxflow::importer {
namespace {

// Swaps row k of each of the matrices with the one, from k on, whose element in column k is largest.
Value* with_pivot(ir::Builder& builder, Value* matrices, Value* rows, Value* k) {
  Value* column = builder.unary(dfp::UnaryFunction::kAbs, builder.gather(matrices, k, 2));
  Value* candidates = builder.select(builder.less(rows, k), builder.like(column, -1), column);
  Value* best = builder.add(dfp::TopIndices{1}, {candidates, builder.index(1)});
  Value* order = builder.select(builder.equal(rows, k), best, builder.select(builder.equal(rows, best), k, rows));
  return builder.add(dfp::GatherNd{1}, {matrices, builder.unsqueeze(order, {2})});
}

// Makes column k a 1 in row k and zeros elsewhere.
Value* eliminate(ir::Builder& builder, Value* matrices, Value* rows, Value* k) {
  Value* place = builder.reshape(k, {1});
  Value* row = builder.gather(matrices, place, 1);
  row = builder.over(row, builder.gather(row, place, 2));
  Value* others = builder.minus(matrices, builder.times(builder.gather(matrices, place, 2), row));
  return builder.select(builder.unsqueeze(builder.equal(rows, k), {1}), row, others);
}

}  // namespace

void import_inverse(NodeContext& node) {
  Value* x = as_float(node.input(0));
  const dfp::TensorType& type = x->type();
  if (type.has_rank() && (type.rank() < 2 || conflict(type.dim(-1), type.dim(-2)))) {
    invalid("needs square matrices, not {}", to_string(type));
  }
  Value* size = node.size(x, -1);
  Value* count = node.reduce(dfp::ReduceFunction::kProduct, node.shape(x, 0, -2), {0}, /*keep_dims=*/true);
  Value* wide = provided(node, node.cast(x, ElementType::kFloat64), are_equal(node, node.size(x, -2), size),
                         "the matrices are not square");
  Value* matrices = node.reshape_to(wide, {node.reshape(count, {1}), node.reshape(size, {1}), node.reshape(size, {1})});
  Value* rows = node.iota(size);
  Value* identity = node.cast(node.equal(rows, node.unsqueeze(rows, {1})), ElementType::kFloat64);
  const Items start{{node.concat({matrices, node.expand(identity, node.shape(matrices))}, 2)}};
  const LoopResults done =
      build_loop(node, size, nullptr, start, [&](ir::Builder& body, Value* k, const Items& carried) {
        return Iteration{.carried = {{eliminate(body, with_pivot(body, carried[0].tensor, rows, k), rows, k)}}};
      });
  Value* inverses = node.slice(done.carried[0].tensor, 2, size, node.ints({ir::kToTheEnd}));
  set_narrowed_output(node, node.reshape_to(inverses, {node.shape(x)}));
}

}  // namespace mxflow::importer
