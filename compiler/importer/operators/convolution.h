// What the kinds of convolution share.
#pragma once

#include "compiler/importer/node_context.h"
#include "dfp-format/core/ops/linear.h"

namespace mxflow::importer {

// How many spatial axes a convolution of x has. Checks `kernel_shape` against the weights, which are in ONNX's layout.
int64_t read_spatial_axes(NodeContext& node, const Value* x, const Value* weights);

// [output channels, channels / groups, kernel...] to [kernel..., channels / groups, output channels].
Value* to_core_weights(NodeContext& node, Value* weights, int64_t spatial_axes);

dfp::Conv read_conv(NodeContext& node);

// Adds the fourth input, if there is one, to a convolution's result, and applies the attribute `activation`.
Value* add_and_activate(NodeContext& node, Value* y);

void import_deform_conv(NodeContext& node);

}  // namespace mxflow::importer
