// Importing convolution.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/window.h"
#include "dfp-format/ops/linear.h"

namespace mxflow::importer {
namespace {

int64_t count_spatial_axes(const dfp::TensorType& x, const dfp::TensorType& weights, const Ints& kernel) {
  if (weights.has_rank()) return weights.rank() - 2;
  if (!kernel.empty()) return std::ssize(kernel);
  if (x.has_rank()) return x.rank() - 2;
  unsupported("needs the attribute 'kernel_shape' when the ranks of its input and weights are both unknown");
}

void import_conv(NodeContext& node) {
  Value* x = node.input(0);
  Value* weights = node.input(1);
  const Ints kernel = node.list("kernel_shape");
  const int64_t spatial_axes = count_spatial_axes(x->type(), weights->type(), kernel);
  if (!kernel.empty()) {
    dfp::Dims shape(2);
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    if (!compatible(weights->type(), {weights->type().element, shape})) {
      invalid("kernel_shape is {}, but the weights are {}", dfp::to_string(kernel), to_string(weights->type()));
    }
  }
  x = to_channels_last(node, x, spatial_axes);

  // [output channels, channels / groups, kernel...] to [kernel..., channels / groups, output channels].
  Ints order;
  for (int64_t axis = 0; axis < spatial_axes; ++axis) order.push_back(axis + 2);
  order.insert(order.end(), {1, 0});
  weights = node.transpose(weights, std::move(order));

  const dfp::Conv conv{.window = read_window(node, /*has_dilations=*/true).window, .groups = node.integer("group", 1)};
  node.set_output(to_channels_first(node, node.add(conv, {x, weights, node.optional_input(2)}), spatial_axes));
}

}  // namespace

OnnxOperators convolution_operators() {
  return {
      {"Conv", import_conv},
  };
}

}  // namespace mxflow::importer
