// Transpose, slice, expand, concat and split as lists of strided copies.
#include "runtime/devices/reference/moves.h"

#include <algorithm>

#include "dfp-format/core/ops/movement.h"

namespace mxflow::runtime::reference {
namespace {

// The result is the elements of operand 0 that lie at `from`.
std::vector<Move> move_from(const Call& call, const Placement& from) {
  const dfp::Ints sizes = call.output().sizes();
  return {{0, 0, StridedCopy(call.output().element, sizes, from, {dense_strides(sizes)})}};
}

Placement transposed(const Call& call, const dfp::Transpose& op) {
  const dfp::Ints strides = dense_strides(call.input(0).sizes());
  Placement from;
  for (const int64_t axis : op.order(call.input(0).rank())) from.strides.push_back(strides[axis]);
  return from;
}

Placement sliced(const Call& call) {
  const std::vector<dfp::SliceAxis> ranges = dfp::Slice::ranges(call.operands());
  Placement from{dense_strides(call.input(0).sizes())};
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    from.first += ranges[axis].start * from.strides[axis];
    from.strides[axis] *= ranges[axis].step;
  }
  return from;
}

enum class Direction { kIntoWhole, kOutOfWhole };

// One move for each of `parts`, which lie side by side along an axis of `whole`.
std::vector<Move> move_parts(const dfp::TensorType& whole, int64_t axis, const std::vector<const dfp::Fact*>& parts,
                             Direction direction) {
  axis = dfp::normalize_axis(axis, whole.rank());
  Placement within{dense_strides(whole.sizes())};
  std::vector<Move> moves;
  for (size_t part = 0; part < parts.size(); ++part) {
    const dfp::Ints sizes = parts[part]->type.sizes();
    const Placement alone{dense_strides(sizes)};
    moves.push_back(direction == Direction::kIntoWhole
                        ? Move{part, 0, StridedCopy(whole.element, sizes, alone, within)}
                        : Move{0, part, StridedCopy(whole.element, sizes, within, alone)});
    within.first += sizes[axis] * within.strides[axis];
  }
  return moves;
}

}  // namespace

std::vector<Move> moves_of(const Call& call) {
  const dfp::Op& op = *call.op;
  if (const auto* transpose = op.as<dfp::Transpose>()) return move_from(call, transposed(call, *transpose));
  if (op.as<dfp::Slice>() != nullptr) return move_from(call, sliced(call));
  if (op.as<dfp::Expand>() != nullptr) {
    return move_from(call, {broadcast_strides(call.input(0).sizes(), call.output().rank())});
  }
  if (const auto* concat = op.as<dfp::Concat>()) {
    return move_parts(call.output(), concat->axis, call.inputs, Direction::kIntoWhole);
  }
  if (const auto* split = op.as<dfp::Split>()) {
    return move_parts(call.input(0), split->axis, call.outputs, Direction::kOutOfWhole);
  }
  fail(ErrorKind::kInternal, "{} is no strided copy", op.name());
}

std::vector<Move> gather_moves(const Call& call) {
  if (!call.inputs[1]->value) return {};
  const dfp::Ints sizes = call.input(0).sizes();
  const int64_t axis = dfp::normalize_axis(call.op->as<dfp::Gather>()->axis, std::ssize(sizes));
  const int64_t size = sizes[axis];
  dfp::Ints indices = dfp::to_ints(call.inputs[1]->value->view());
  for (int64_t& index : indices) {
    if (index < -size || index >= size) return {};
    if (index < 0) index += size;
  }
  const int64_t step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  if (std::adjacent_find(indices.begin(), indices.end(), [&](int64_t a, int64_t b) { return b - a != step; }) !=
      indices.end()) {
    return {};
  }
  const int64_t inner = dfp::element_count(std::span(sizes).subspan(axis + 1));
  const dfp::Ints result{dfp::element_count(std::span(sizes).first(axis)), std::ssize(indices), inner};
  return {{0, 0,
           StridedCopy(call.output().element, result, {{size * inner, step * inner, 1}, indices[0] * inner},
                       {dense_strides(result)})}};
}

}  // namespace mxflow::runtime::reference
