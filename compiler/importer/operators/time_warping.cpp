// Importing dynamic time warping: a loop over the matrix's antidiagonals, and one back along the cheapest path.
#include "compiler/importer/operators/time_warping.h"

#include <cmath>

#include "compiler/importer/control_flow.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/sizes.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

enum WarpMove : int64_t { kDiagonalMove, kMoveDown, kMoveRight };

// [antidiagonals, rows]: the move that reaches each element most cheaply. The loop carries the least costs on the last
// two antidiagonals, each behind that of a row above the matrix. Ties go to the move right.
Value* cheapest_moves(NodeContext& node, Value* x, Value* height, Value* width) {
  Value* rows = node.iota(height);
  Value* infinity = node.expand(node.like(x, INFINITY), node.ints({1}));
  Value* unreached = node.expand(infinity, height);
  const Items start{{node.concat({node.expand(node.like(x, 0), node.ints({1})), unreached})},
                    {node.concat({infinity, unreached})}};
  Value* last_column = node.minus(width, node.index(1));
  Value* count = node.binary(dfp::BinaryFunction::kMinimum, node.plus(height, last_column), node.times(height, width));
  const auto step = [&](ir::Builder& body, Value* diagonal, const Items& costs) {
    const auto both = [&](Value* a, Value* b) { return body.binary(dfp::BinaryFunction::kAnd, a, b); };
    Value* corner = body.slice(costs[0].tensor, 0, 0, -1);
    Value* above = body.slice(costs[1].tensor, 0, 0, -1);
    Value* left = body.slice(costs[1].tensor, 0, 1, ir::kToTheEnd);
    const auto is_least = [&](Value* cost, Value* other) {
      Value* beats_other = body.less(cost, other);
      return both(beats_other, body.less(cost, left));
    };
    Value* from_corner = is_least(corner, above);
    Value* from_above = is_least(above, corner);
    Value* least = body.select(from_corner, corner, body.select(from_above, above, left));
    Value* moves = body.select(from_corner, body.index(kDiagonalMove),
                               body.select(from_above, body.index(kMoveDown), body.index(kMoveRight)));
    Value* columns = body.minus(diagonal, rows);
    Value* exist = both(body.less_or_equal(body.index(0), columns), body.less(columns, width));
    Value* own = body.add(dfp::GatherNd{1}, {x, body.unsqueeze(body.select(exist, columns, body.index(0)), {1})});
    Value* next = body.concat({infinity, body.select(exist, body.plus(least, own), infinity)});
    return Iteration{.carried = {costs[1], {next}}, .rows = {moves}};
  };
  return build_loop(node, count, nullptr, start, step).stacked[0];
}

Value* is_in_matrix(ir::Builder& builder, Value* place) {
  return builder.less_or_equal(builder.index(0), builder.reduce(dfp::ReduceFunction::kMinimum, place, {0}));
}

}  // namespace

void import_dynamic_time_warping(NodeContext& node) {
  const Sizes sizes(node);
  Value* x = widen(node, as_float(node.input(0)));
  if (NodeContext::rank_of(x) == 3) x = node.squeeze(x, {0});
  const Sized costs = sizes.require_rank(x, "the input", 2);
  Value* moves = cheapest_moves(node, costs.value, sizes.list(costs[0]), sizes.list(costs[1]));
  Value* strides = node.reshape(node.ints({1, 1, 1, 0, 0, 1}), {3, 2});
  Value* end = node.minus(sizes.list(costs.sizes), node.index(1));
  const auto step_back = [&](ir::Builder& body, Value*, const Items& carried) {
    Value* place = carried[0].tensor;
    Value* diagonal = body.reduce(dfp::ReduceFunction::kSum, place, {0}, /*keep_dims=*/true);
    Value* move = body.add(dfp::GatherNd{}, {moves, body.concat({diagonal, body.slice(place, 0, 0, 1)})});
    Value* before = body.minus(place, body.gather(strides, move));
    return Iteration{.goes_on = is_in_matrix(body, before), .carried = {{before}}, .rows = {place}};
  };
  Value* path = build_loop(node, nullptr, is_in_matrix(node, end), {{end}}, step_back).stacked[0];
  node.set_output(node.cast(node.transpose(node.reverse(path, {0}), {1, 0}), ElementType::kInt32));
}

}  // namespace mxflow::importer
