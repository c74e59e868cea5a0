// What convolution and pooling share: the window's attributes, and the way to the core's layout and back.
#pragma once

#include "compiler/importer/node_context.h"
#include "dfp-format/core/ops/window.h"

namespace mxflow::importer {

struct WindowAttributes {
  dfp::Window window;
  bool is_automatic = false;  // `auto_pad` decides the output's size, even if only by being VALID.
};

// Reads `auto_pad`, `pads`, `strides` and, if the operator has them, `dilations`. As in ONNX Runtime, a pool's `pads`
// give way to `auto_pad`, and a convolution must not have both.
WindowAttributes read_window(NodeContext& node, bool has_dilations, bool is_pool = false);

// [batch, channels, spatial...] to [batch, spatial..., channels]. Throws if x surely has another rank.
Value* to_channels_last(NodeContext& node, Value* x, int64_t spatial_axes);
Value* to_channels_first(NodeContext& node, Value* x, int64_t spatial_axes);

}  // namespace mxflow::importer
