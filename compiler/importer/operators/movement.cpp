// Importing the operators that copy elements to other places.
#include "dfp-format/core/ops/movement.h"

#include <algorithm>

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "dfp-format/core/ops/generator.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

void import_transpose(NodeContext& node) { node.set_output(node.transpose(node.input(0), node.list("perm"))); }

void import_concat(NodeContext& node) {
  const int64_t axis = node.opset() >= 4 ? node.require<int64_t>("axis") : node.integer("axis", 1);
  node.set_output(node.add(dfp::Concat{axis}, node.all_inputs()));
}

void import_gather(NodeContext& node) {
  node.set_output(node.add(dfp::Gather{node.integer("axis", 0)}, {node.input(0), node.input(1)}));
}

// Null if the node gives none, or an empty list.
Value* split_sizes(NodeContext& node) {
  Value* sizes = node.opset() >= 13 ? node.optional_input(1) : node.ints(node.list("split"));
  // In opset 1 they may also be an input, of the data's type.
  if (node.opset() < 2 && node.optional_input(1) != nullptr) sizes = node.cast(node.input(1), ElementType::kInt64);
  return sizes != nullptr && sizes->type().is_static() && sizes->type().element_count() == 0 ? nullptr : sizes;
}

void import_split(NodeContext& node) {
  Value* x = node.input(0);
  Value* sizes = split_sizes(node);
  const dfp::Split split{.axis = node.integer("axis", 0), .parts = static_cast<int64_t>(node.output_count())};
  if (const std::optional<int64_t> parts = node.opset() >= 18 ? node.find<int64_t>("num_outputs") : std::nullopt) {
    if (sizes != nullptr) invalid("needs either the input 'split' or the attribute 'num_outputs', but has both");
    if (*parts != split.parts) invalid("num_outputs is {}, but there are {} outputs", *parts, split.parts);
  } else if (sizes == nullptr) {
    const dfp::TensorType& type = x->type();
    const dfp::Dim size = type.has_rank() ? type.dim(dfp::normalize_axis(split.axis, type.rank())) : dfp::Dim();
    if (!size.is_number()) {
      // These sizes do not add up unless the parts are equal, as they must be without num_outputs.
      sizes = node.over(node.gather(node.shape(x), node.ints(Ints(split.parts, split.axis))), node.index(split.parts));
    } else if (size.number() % split.parts != 0) {
      invalid("cannot split a size of {} into {} equal parts", size.number(), split.parts);
    }
  }
  const ir::Node* parts = node.node(split, {x, sizes});
  for (size_t index = 0; index < parts->output_count(); ++index) node.set_output(index, parts->output(index));
}

void import_slice(NodeContext& node) {
  ir::Values operands{node.input(0)};
  if (node.opset() >= 10) {
    operands.insert(operands.end(), {node.input(1), node.input(2), node.optional_input(3), node.optional_input(4)});
  } else {
    operands.insert(operands.end(), {node.ints(node.require<Ints>("starts")), node.ints(node.require<Ints>("ends"))});
    if (const Ints axes = node.list("axes"); !axes.empty()) operands.push_back(node.ints(axes));
  }
  node.set_output(node.add(dfp::Slice{}, operands));
}

void import_pad(NodeContext& node) {
  Value* x = node.input(0);
  ir::Values operands{x};
  if (node.opset() >= 11) {
    operands.insert(operands.end(), {as_list(node, node.input(1)), node.optional_input(2),
                                     node.opset() >= 18 ? node.optional_input(3) : nullptr});
  } else {
    operands.insert(operands.end(), {node.ints(node.require<Ints>(node.opset() >= 2 ? "pads" : "paddings")),
                                     node.scalar(x->type().element, node.real("value", 0))});
  }
  node.set_output(node.add(dfp::Pad{node.choice<dfp::PadMode>("mode")}, operands));
}

void import_microsoft_pad(NodeContext& node) {
  const dfp::Pad pad{node.choice<dfp::PadMode>("mode")};
  node.set_output(node.add(pad, {node.input(0), as_list(node, node.input(1)), node.optional_input(2)}));
}

void import_expand(NodeContext& node) { node.set_output(node.expand(node.input(0), as_list(node, node.input(1)))); }

// PyTorch's `unfold`: the axis counts windows, whose elements lie along a new last one.
void import_unfold_tensor(NodeContext& node) {
  Value* x = node.input(0);
  const int64_t rank = NodeContext::rank_of(x);
  const int64_t axis = dfp::normalize_axis(node.integer("dim", -1), rank);
  const auto size = node.require<int64_t>("size");
  const int64_t step = node.integer("step", 1);
  if (size < 1 || step < 1) invalid("size and step must be positive, not {} and {}", size, step);
  Value* end = node.minus(node.size(x, axis), node.index(size - 1));
  end = provided(node, end, node.less(node.index(0), end), "the axis is shorter than a window");
  Value* starts = node.add(dfp::Range{}, {node.index(0), end, node.index(step)});
  Value* windows = node.gather(x, node.plus(node.unsqueeze(starts, {1}), node.iota(node.index(size))), axis);
  Ints order = dfp::first_axes(rank + 1);
  std::rotate(order.begin() + axis + 1, order.begin() + axis + 2, order.end());
  node.set_output(node.transpose(windows, std::move(order)));
}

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

// For a rank that cannot be doubled.
Value* tile_by_gathers(NodeContext& node, Value* x, Value* repeats) {
  repeats = provided(node, repeats, node.less_or_equal(node.index(0), repeats), "a repeat is negative");
  for (int64_t axis = 0; axis < x->type().rank(); ++axis) {
    Value* size = node.size(x, axis);
    Value* places = node.iota(node.times(size, node.slice(repeats, 0, axis, axis + 1)));
    x = node.gather(x, node.binary(dfp::BinaryFunction::kModulo, places, size), axis);
  }
  return x;
}

// Before opset 6, two numbers of any type say how often to repeat which axis.
Value* repeats_of_one_axis(NodeContext& node, Value* x) {
  const auto read = [&](size_t index, std::string_view role) {
    return node.reshape(node.cast(as_scalar(node, node.input(index), role), ElementType::kInt64), {1});
  };
  Value* ones = node.expand(node.index(1), node.shape(node.shape(x)));
  return node.add(dfp::ScatterElements{}, {ones, read(2, "the axis"), read(1, "tiles")});
}

// Each axis gets a new one in front of it, which is broadcast and then merged with it.
void import_tile(NodeContext& node) {
  Value* x = node.input(0);
  Value* repeats = node.opset() >= 6 ? node.input(1) : repeats_of_one_axis(node, x);
  Value* sizes = node.shape(x);
  if (!compatible(repeats->type(), sizes->type())) {
    invalid("the repeats must be one int64 for each axis of {}, not {}", to_string(x->type()),
            to_string(repeats->type()));
  }
  Value* rank = node.shape(sizes);
  if (x->type().has_rank()) {
    rank = node.ints({x->type().rank()});
    if (!repeats->type().is_static()) repeats = node.reshape_to(repeats, {rank});
    if (2 * x->type().rank() > dfp::kMaxRank) {
      node.set_output(tile_by_gathers(node, x, repeats));
      return;
    }
  }
  Value* ones = node.expand(node.index(1), rank);
  Value* spread = node.reshape_to(x, {interleave(node, ones, sizes)});
  Value* tiles = node.expand(spread, interleave(node, repeats, ones));
  node.set_output(node.reshape_to(tiles, {node.times(sizes, repeats)}));
}

// An odd difference rounds toward zero at the start, whether it crops or pads.
void import_center_crop_pad(NodeContext& node) {
  Value* x = node.input(0);
  const std::optional<Ints> named = node.find<Ints>("axes");
  Value* axes = named ? node.ints(*named) : node.axes_from(x, 0);
  Value* target = node.input(1);
  if (!dfp::is_integer(target->type().element) ||
      !compatible({ElementType::kInt64, target->type().shape}, axes->type())) {
    invalid("the shape must be one integer for each axis, not {}", to_string(target->type()));
  }
  target = node.reshape_to(node.cast(target, ElementType::kInt64), {node.shape(axes)});
  Value* growth = node.minus(target, node.gather(node.shape(x), axes));
  Value* before = node.over(growth, node.index(2));
  node.set_output(node.add(dfp::Pad{}, {x, node.concat({before, node.minus(growth, before)}), nullptr, axes}));
}

int64_t block_size(NodeContext& node) {
  const auto size = node.require<int64_t>("blocksize");
  if (size < 1 || size > dfp::kMaxElements / size) invalid("a block size of {} is out of range", size);
  return size;
}

// The size of an axis over `divisor`. If that is open and leaves a remainder, the reshape that uses it fails.
Value* divided_size(NodeContext& node, Value* x, int64_t axis, int64_t divisor) {
  const dfp::Dim size = x->type().dim(axis);
  if (size.is_number() && size.number() % divisor != 0) {
    invalid("axis {} of {} does not divide by {}", axis, to_string(x->type()), divisor);
  }
  return node.over(node.size(x, axis), node.index(divisor));
}

void import_depth_to_space(NodeContext& node) {
  Value* x = with_rank(node, node.input(0), 4, "the input");
  const int64_t size = block_size(node);
  const bool channels_first = node.opset() >= 11 && node.choice("mode", std::array{"DCR", "CRD"}) == 1;
  Value* batch = node.size(x, 0);
  Value* channels = divided_size(node, x, 1, size * size);
  Value* block = node.ints({size, size});
  Value* pixels = node.shape(x, 2);
  Value* y = channels_first ? node.transpose(node.reshape_to(x, {batch, channels, block, pixels}), {0, 1, 4, 2, 5, 3})
                            : node.transpose(node.reshape_to(x, {batch, block, channels, pixels}), {0, 3, 4, 1, 5, 2});
  node.set_output(node.reshape_to(y, {batch, channels, node.times(pixels, block)}));
}

void import_space_to_depth(NodeContext& node) {
  Value* x = with_rank(node, node.input(0), 4, "the input");
  const int64_t size = block_size(node);
  Value* side = node.ints({size});
  Value* rows = divided_size(node, x, 2, size);
  Value* columns = divided_size(node, x, 3, size);
  Value* y = node.transpose(node.reshape_to(x, {node.shape(x, 0, 2), rows, side, columns, side}), {0, 3, 5, 1, 2, 4});
  Value* channels = node.times(node.size(x, 1), node.index(size * size));
  node.set_output(node.reshape_to(y, {node.size(x, 0), channels, rows, columns}));
}

}  // namespace

OnnxOperators movement_operators() {
  // clang-format off
  return {
      {"CenterCropPad", import_center_crop_pad, 18},
      {"Concat", import_concat},
      {"DepthToSpace", import_depth_to_space},
      {"Expand", import_expand, 8},
      {"Gather", import_gather},
      {"Pad", import_pad},
      {"Slice", import_slice},
      {"SpaceToDepth", import_space_to_depth},
      {"Split", import_split},
      {"Tile", import_tile, 1, "An open rank that turns out above 8"},
      {"Transpose", import_transpose},
      {"com.microsoft.Pad", import_microsoft_pad},
      {"com.microsoft.UnfoldTensor", import_unfold_tensor, 1, "An input of open rank"},
  };
  // clang-format on
}

}  // namespace mxflow::importer
