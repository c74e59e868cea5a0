// The forms of broadcasting that are narrower than NumPy's.
#include "compiler/importer/operators/broadcasting.h"

#include <algorithm>

#include "compiler/importer/operators/checks.h"

namespace mxflow::importer {
namespace {

// Whether broadcasting the two either gives x's shape or fails. Throws if it surely does not give x's shape.
bool cannot_grow(const dfp::TensorType& x, const dfp::TensorType& operand) {
  if (!operand.has_rank()) return false;
  if (!x.has_rank()) return operand.rank() == 0;
  bool is_sure = true;
  for (int64_t axis = -operand.rank(); axis < 0; ++axis) {
    const dfp::Dim size = operand.dim(axis);
    if (-axis > x.rank() || (size != dfp::Dim(1) && conflict(size, x.dim(axis)))) {
      invalid("{} does not broadcast to {}", to_string(operand), to_string(x));
    }
    const dfp::Dim target = x.dim(axis);
    is_sure &= size == dfp::Dim(1) || same(size, target) || (target.is_number() && target != dfp::Dim(1));
  }
  return is_sure;
}

// Bools that are all true if `operand` broadcasts to x's shape.
Value* fits_into(NodeContext& node, Value* operand, Value* x) {
  Value* sizes = node.shape(operand);
  const auto fit = [&](Value* targets) {
    return node.binary(dfp::BinaryFunction::kOr, node.equal(sizes, node.index(1)), are_equal(node, sizes, targets));
  };
  if (operand->type().has_rank() && x->type().has_rank()) return fit(node.shape(x, -operand->type().rank()));
  Value* padded = node.concat({node.ints(Ints(dfp::kMaxRank, 1)), node.shape(x)});
  Value* spare_axes = node.minus(node.shape(node.shape(x)), node.shape(sizes));
  Value* targets = node.slice(padded, 0, node.plus(spare_axes, node.index(dfp::kMaxRank)), node.ints({ir::kToTheEnd}));
  return node.concat({node.less_or_equal(node.index(0), spare_axes), fit(targets)});
}

}  // namespace

Value* broadcast_onto(NodeContext& node, Value* operand, Value* x) {
  if (cannot_grow(x->type(), operand->type())) return operand;
  return provided(node, operand, fits_into(node, operand, x), "an input does not broadcast to the first one's shape");
}

std::pair<Value*, Value*> without_broadcasting(NodeContext& node, Value* a, Value* b) {
  return {a, with_shape_of(node, b, a, "an input that may not broadcast")};
}

std::pair<Value*, Value*> paired_inputs(NodeContext& node) {
  Value* a = node.input(0);
  Value* b = node.input(1);
  if (node.opset() >= 7) return {a, b};
  const std::optional<int64_t> axis = node.find<int64_t>("axis");
  if (!node.flag("broadcast")) return without_broadcasting(node, a, b);
  if (axis && !(b->type().is_static() && b->type().element_count() == 1)) {
    const int64_t rank = NodeContext::rank_of(a);
    const int64_t trailing = rank - dfp::normalize_axis(*axis, rank) - NodeContext::rank_of(b);
    if (trailing < 0) invalid("{} does not fit into {} at axis {}", to_string(b->type()), to_string(a->type()), *axis);
    Ints new_axes = dfp::first_axes(trailing);
    for (int64_t& new_axis : new_axes) new_axis -= trailing;
    if (trailing > 0) b = node.unsqueeze(b, new_axes);
  }
  return {a, broadcast_onto(node, b, a)};
}

Value* list_along(NodeContext& node, Value* list, Value* x, int64_t axis, std::string_view role) {
  const dfp::TensorType& type = list->type();
  if (x->type().has_rank()) dfp::normalize_axis(axis, x->type().rank());
  const dfp::Dim size = x->type().dim(axis);
  if (!compatible(type, {type.element, dfp::Dims{size}})) {
    invalid("{} is {}, which does not fit an input of {}", role, to_string(type), to_string(x->type()));
  }
  if (same(type.dim(0), size)) return list;
  return with_shape(node, list, node.size(x, axis), std::string(role) + " does not fit the input");
}

Value* along_channels(NodeContext& node, Value* list, Value* x) {
  if (x->type().has_rank()) {
    Ints shape(std::max<int64_t>(x->type().rank() - 1, 1), 1);
    shape[0] = -1;
    return node.reshape(list, shape);
  }
  Value* ones = node.expand(node.ints({1}), node.shape(node.shape(x, 2)));
  return node.reshape_to(list, {node.ints({-1}), ones});
}

Value* as_batch_of_channels(NodeContext& node, Value* x) {
  if (x->type().has_rank() && x->type().rank() < 2) {
    invalid("needs an input of rank 2 or more, not {}", to_string(x->type()));
  }
  Value* rest = node.reduce(dfp::ReduceFunction::kProduct, node.shape(x, 2), {0}, true);
  return node.reshape_to(x, {node.shape(x, 0, 2), rest});
}

}  // namespace mxflow::importer
