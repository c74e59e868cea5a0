// Importing the operators that read a shape, or give the same elements another one.
#include "dfp-format/core/ops/shape.h"

#include <set>

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

void import_shape(NodeContext& node) {
  dfp::Shape shape;
  if (node.opset() >= 15) shape = {.start = node.integer("start", shape.start), .end = node.integer("end", shape.end)};
  node.set_output(node.add(shape, {node.input(0)}));
}

void import_reshape(NodeContext& node) {
  Value* shape = node.opset() >= 5 ? node.input(1) : node.ints(node.require<Ints>("shape"));
  const dfp::Reshape reshape{.allow_zero = node.opset() >= 14 && node.flag("allowzero")};
  node.set_output(node.add(reshape, {node.input(0), shape}));
}

void import_flatten(NodeContext& node) {
  node.set_output(node.add(dfp::Flatten{node.integer("axis", 1)}, {node.input(0)}));
}

void import_unsqueeze(NodeContext& node) {
  Value* x = node.input(0);
  Value* axes = node.opset() >= 13 ? node.input(1) : node.ints(node.require<Ints>("axes"));
  node.set_output(node.add(dfp::Unsqueeze{}, {x, axes}));
}

// A list of axes whose length is open. Should it be empty, it becomes the list of all of x's axes of size 1.
Value* or_unit_axes(NodeContext& node, Value* x, Value* axes) {
  axes = node.reshape(axes, {-1});
  Value* end = node.select(node.equal(node.shape(axes), node.index(0)), node.index(dfp::kMaxRank), node.index(0));
  Value* is_unit = node.equal(node.slice(node.shape(x), 0, node.ints({0}), end), node.index(1));
  const ir::Node* units = node.node(dfp::Find{}, {is_unit});
  return node.concat({axes, node.slice(node.squeeze(units->output(0), {1}), 0, node.ints({0}), units->output(1))});
}

// Known axes, each only once.
Value* distinct_axes(NodeContext& node, const Value* x, Value* axes) {
  const std::optional<Ints> known = ir::known_numbers(*axes);
  if (!known) return axes;
  std::set<int64_t> distinct;
  for (const int64_t axis : *known) {
    distinct.insert(x->type().has_rank() ? dfp::normalize_axis(axis, x->type().rank()) : axis);
  }
  return distinct.size() == known->size() ? axes : node.ints(Ints(distinct.begin(), distinct.end()));
}

// An empty list of axes counts as none.
void import_squeeze(NodeContext& node) {
  Value* x = node.input(0);
  Value* axes = node.opset() >= 13 ? node.optional_input(1) : node.ints(node.list("axes"));
  if (axes != nullptr) axes = distinct_axes(node, x, axes);
  if (axes != nullptr && !axes->type().is_static()) axes = or_unit_axes(node, x, axes);
  const bool names_none = axes != nullptr && axes->type().is_static() && axes->type().element_count() == 0;
  node.set_output(node.add(dfp::Squeeze{}, {x, names_none ? nullptr : axes}));
}

void import_expand_dims(NodeContext& node) {
  Value* axis = node.cast(as_integer(as_scalar(node, node.input(1), "the axis")), ElementType::kInt64);
  node.set_output(node.add(dfp::Unsqueeze{}, {node.input(0), node.reshape(axis, {1})}));
}

void import_size(NodeContext& node) {
  node.set_output(node.reduce(dfp::ReduceFunction::kProduct, node.shape(node.input(0)), {0}));
}

}  // namespace

OnnxOperators shape_operators() {
  // clang-format off
  return {
      {"Flatten", import_flatten},
      {"Reshape", import_reshape},
      {"Shape", import_shape},
      {"Size", import_size},
      {"Squeeze", import_squeeze},
      {"Unsqueeze", import_unsqueeze},
      {"com.microsoft.ExpandDims", import_expand_dims},
  };
  // clang-format on
}

}  // namespace mxflow::importer
