// Importing convolution and its transpose.
#include "compiler/importer/operators/convolution.h"

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/fused_activation.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/window.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

Value* float_conv(NodeContext& node) {
  Value* x = as_float(node.input(0));
  const int64_t spatial_axes = read_spatial_axes(node, x, node.input(1));
  x = to_channels_last(node, x, spatial_axes);
  Value* weights = to_core_weights(node, node.input(1), spatial_axes);
  return to_channels_first(node, node.add(read_conv(node), {x, weights, node.optional_input(2)}), spatial_axes);
}

void import_conv(NodeContext& node) { node.set_output(float_conv(node)); }

void import_fused_conv(NodeContext& node) { node.set_output(add_and_activate(node, float_conv(node))); }

// [channels, output channels / groups, kernel...] to [kernel..., channels / groups, output channels].
Value* transposed_weights(NodeContext& node, Value* weights, int64_t spatial_axes, int64_t groups) {
  Ints order;
  for (int64_t axis = 0; axis < spatial_axes; ++axis) order.push_back(axis + 2);
  order.insert(order.end(), {0, 1});
  weights = node.transpose(weights, std::move(order));
  if (groups == 1) return weights;

  const dfp::Dim channels = weights->type().dim(-2);
  if (groups < 1 || groups > dfp::kMaxElements) invalid("{} groups are out of range", groups);
  if (channels.is_number() && channels.number() % groups != 0) {
    invalid("{} channels do not divide into {} groups", channels.number(), groups);
  }
  Value* count = node.ints({groups});
  Value* kernel = node.shape(weights, 0, -2);
  Value* inputs = node.over(node.size(weights, -2), count);
  Value* outputs = node.size(weights, -1);
  order = dfp::first_axes(spatial_axes + 3);
  std::swap(order[spatial_axes], order[spatial_axes + 1]);
  weights = node.transpose(node.reshape_to(weights, {kernel, count, inputs, outputs}), std::move(order));
  return node.reshape_to(weights, {kernel, inputs, node.times(outputs, count)});
}

Value* transposed_conv(NodeContext& node, Value* bias) {
  const int64_t spatial_axes = read_spatial_axes(node, node.input(0), node.input(1));
  dfp::ConvTranspose op{.window = read_window(node, /*has_dilations=*/true).window,
                        .groups = node.integer("group", 1),
                        .output_padding = node.list("output_padding"),
                        .sizes = node.list("output_shape")};
  // Some exporters put the batch and the channels in front.
  if (std::ssize(op.sizes) == spatial_axes + 2) op.sizes.erase(op.sizes.begin(), op.sizes.begin() + 2);
  if (!op.sizes.empty()) {
    op.window.pads.clear();
    if (op.window.padding == dfp::Padding::kExplicit) op.window.padding = dfp::Padding::kSameLower;
  }
  Value* x = to_channels_last(node, node.input(0), spatial_axes);
  Value* weights = transposed_weights(node, node.input(1), spatial_axes, op.groups);
  return to_channels_first(node, node.add(op, {x, weights, bias}), spatial_axes);
}

void import_conv_transpose(NodeContext& node) { node.set_output(transposed_conv(node, node.optional_input(2))); }

// The pads crop the whole result, unless auto_pad takes their place.
void import_conv_transpose_with_dynamic_pads(NodeContext& node) {
  Value* y = transposed_conv(node, node.optional_input(3));
  Value* pads = node.optional_input(2);
  if (pads == nullptr || read_window(node, /*has_dilations=*/true).is_automatic) return node.set_output(y);
  node.set_output(node.add(dfp::Pad{}, {y, node.minus(node.index(0), pads), nullptr, node.axes_from(y, 2)}));
}

void import_col2im(NodeContext& node) {
  const dfp::Window window{
      .strides = node.list("strides"), .dilations = node.list("dilations"), .pads = node.list("pads")};
  node.set_output(node.add(dfp::Col2Im{window}, {node.input(0), node.input(1), node.input(2)}));
}

}  // namespace

int64_t read_spatial_axes(NodeContext& node, const Value* x, const Value* weights) {
  const dfp::TensorType& type = weights->type();
  if (const Ints kernel = node.list("kernel_shape"); !kernel.empty()) {
    dfp::Dims shape(2);
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    if (!compatible(type, {type.element, shape})) {
      invalid("kernel_shape is {}, but the weights are {}", dfp::to_string(kernel), to_string(type));
    }
    return std::ssize(kernel);
  }
  const dfp::TensorType& ranked = type.has_rank() ? type : x->type();
  if (!ranked.has_rank()) {
    unsupported("needs the attribute 'kernel_shape' when the ranks of its input and weights are both unknown");
  }
  if (ranked.rank() < 3) invalid("needs at least one spatial axis, which {} lacks", to_string(ranked));
  return ranked.rank() - 2;
}

Value* to_core_weights(NodeContext& node, Value* weights, int64_t spatial_axes) {
  Ints order;
  for (int64_t axis = 0; axis < spatial_axes; ++axis) order.push_back(axis + 2);
  order.insert(order.end(), {1, 0});
  return node.transpose(weights, std::move(order));
}

dfp::Conv read_conv(NodeContext& node) {
  return {.window = read_window(node, /*has_dilations=*/true).window, .groups = node.integer("group", 1)};
}

Value* add_and_activate(NodeContext& node, Value* y) {
  if (Value* z = node.optional_input(3)) y = node.plus(y, with_shape_of(node, z, y, "Z"));
  FusedActivation activation{.name = node.find<std::string>("activation").value_or("")};
  const Floats parameters = node.find<Floats>("activation_params").value_or(Floats());
  if (parameters.size() > 2) invalid("activation_params has {} entries, but at most 2 are used", parameters.size());
  if (!parameters.empty()) activation.alpha = parameters[0];
  if (parameters.size() > 1) activation.beta = parameters[1];
  return activate(node, y, activation);
}

OnnxOperators convolution_operators() {
  return {
      {"Col2Im", import_col2im, 18},
      {"Conv", import_conv},
      {"ConvTranspose", import_conv_transpose},
      {"DeformConv", import_deform_conv, 19},
      {"com.microsoft.ConvTransposeWithDynamicPads", import_conv_transpose_with_dynamic_pads},
      {"com.microsoft.FusedConv", import_fused_conv},
  };
}

}  // namespace mxflow::importer
