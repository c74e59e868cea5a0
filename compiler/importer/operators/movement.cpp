// Importing the operators that copy elements to other places.
#include "dfp-format/ops/movement.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {
namespace {

void import_transpose(NodeContext& node) { node.set_output(node.transpose(node.input(0), node.list("perm"))); }

void import_concat(NodeContext& node) {
  node.set_output(node.add(dfp::Concat{node.require<int64_t>("axis")}, node.all_inputs()));
}

void import_gather(NodeContext& node) {
  node.set_output(node.add(dfp::Gather{node.integer("axis", 0)}, {node.input(0), node.input(1)}));
}

// Null if the node gives none, or an empty list.
Value* split_sizes(NodeContext& node) {
  Value* sizes = node.opset() >= 13 ? node.optional_input(1) : node.ints(node.list("split"));
  return sizes != nullptr && sizes->type().is_static() && sizes->type().element_count() == 0 ? nullptr : sizes;
}

void import_split(NodeContext& node) {
  Value* x = node.input(0);
  Value* sizes = split_sizes(node);
  const dfp::Split split{.axis = node.integer("axis", 0), .parts = static_cast<int64_t>(node.output_count())};
  if (node.opset() >= 18) {
    const std::optional<int64_t> parts = node.find<int64_t>("num_outputs");
    if (parts.has_value() == (sizes != nullptr)) {
      invalid("needs either the input 'split' or the attribute 'num_outputs', but has {}", parts ? "both" : "neither");
    }
    if (parts && *parts != split.parts) invalid("num_outputs is {}, but there are {} outputs", *parts, split.parts);
  } else if (sizes == nullptr && x->type().has_rank()) {
    const dfp::Dim size = x->type().dim(dfp::normalize_axis(split.axis, x->type().rank()));
    if (size.is_number() && size.number() % split.parts != 0) {
      invalid("cannot split a size of {} into {} equal parts", size.number(), split.parts);
    }
  }
  const ir::Node* parts = node.node(split, {x, sizes});
  for (size_t index = 0; index < parts->output_count(); ++index) node.set_output(index, parts->output(index));
}

void import_slice(NodeContext& node) {
  ir::Values operands{node.input(0)};
  if (node.opset() >= 10) {
    operands.append({node.input(1), node.input(2), node.optional_input(3), node.optional_input(4)});
  } else {
    operands.append({node.ints(node.require<Ints>("starts")), node.ints(node.require<Ints>("ends"))});
    if (const Ints axes = node.list("axes"); !axes.empty()) operands.push_back(node.ints(axes));
  }
  node.set_output(node.add(dfp::Slice{}, operands));
}

void import_pad(NodeContext& node) {
  Value* x = node.input(0);
  ir::Values operands{x};
  if (node.opset() >= 11) {
    operands.append({node.input(1), node.optional_input(2), node.opset() >= 18 ? node.optional_input(3) : nullptr});
  } else {
    operands.append({node.ints(node.require<Ints>("pads")), node.scalar(x->type().element, node.real("value", 0))});
  }
  node.set_output(node.add(dfp::Pad{node.choice<dfp::PadMode>("mode")}, operands));
}

void import_expand(NodeContext& node) { node.set_output(node.expand(node.input(0), node.input(1))); }

// a[0], b[0], a[1], b[1], ... of two lists of one length. Passes can follow the elements only through the first form.
Value* interleave(NodeContext& node, Value* a, Value* b) {
  if (!a->type().is_static() || !b->type().is_static()) {
    return node.reshape(node.concat({node.unsqueeze(a, {1}), node.unsqueeze(b, {1})}, 1), {-1});
  }
  const int64_t length = a->type().element_count();
  Ints order;
  for (int64_t i = 0; i < length; ++i) order.insert(order.end(), {i, length + i});
  return node.gather(node.concat({a, b}), node.ints(order));
}

// Each axis gets a new one in front of it, which is broadcast and then merged with it.
void import_tile(NodeContext& node) {
  Value* x = node.input(0);
  Value* repeats = node.input(1);
  Value* sizes = node.shape(x);
  if (!compatible(repeats->type(), sizes->type())) {
    invalid("the repeats must be one int64 for each axis of {}, not {}", to_string(x->type()),
            to_string(repeats->type()));
  }
  Value* rank = node.shape(sizes);
  if (x->type().has_rank()) {
    if (2 * x->type().rank() > dfp::kMaxRank) unsupported("cannot tile more than {} axes", dfp::kMaxRank / 2);
    rank = node.ints({x->type().rank()});
    if (!repeats->type().is_static()) repeats = node.reshape_to(repeats, {rank});
  }
  Value* ones = node.expand(node.index(1), rank);
  Value* spread = node.reshape_to(x, {interleave(node, ones, sizes)});
  Value* tiles = node.expand(spread, interleave(node, repeats, ones));
  node.set_output(node.reshape_to(tiles, {node.times(sizes, repeats)}));
}

}  // namespace

OnnxOperators movement_operators() {
  // clang-format off
  return {
      {"Concat", import_concat},
      {"Expand", import_expand, 8},
      {"Gather", import_gather},
      {"Pad", import_pad},
      {"Slice", import_slice},
      {"Split", import_split},
      {"Tile", import_tile, 1, "More than 8 axes"},
      {"Transpose", import_transpose},
  };
  // clang-format on
}

}  // namespace mxflow::importer
