// What convolution and pooling share: the window's attributes, and the way to the core's layout and back.
#include "compiler/importer/operators/window.h"

#include <algorithm>

namespace mxflow::importer {

WindowAttributes read_window(NodeContext& node, bool has_dilations, bool is_pool) {
  dfp::Window window{.strides = node.list("strides"), .pads = node.list("pads")};
  if (has_dilations) window.dilations = node.list("dilations");

  // Some exporters write an empty string for NOTSET.
  if (node.find<std::string>("auto_pad") == "") return {std::move(window)};
  enum AutoPad { kNotSet, kValid, kSameUpper, kSameLower };
  const size_t auto_pad = node.choice("auto_pad", std::array{"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (auto_pad == kNotSet) return {std::move(window)};

  if (!is_pool && std::any_of(window.pads.begin(), window.pads.end(), [](int64_t pad) { return pad != 0; })) {
    invalid("pads {} cannot be combined with auto_pad", dfp::to_string(window.pads));
  }
  window.pads.clear();
  if (auto_pad != kValid) window.padding = auto_pad == kSameUpper ? dfp::Padding::kSameUpper : dfp::Padding::kSameLower;
  return {std::move(window), true};
}

Value* to_channels_last(NodeContext& node, Value* x, int64_t spatial_axes) {
  if (spatial_axes < 1) invalid("the kernel needs at least one spatial axis");
  if (x->type().has_rank() && x->type().rank() != spatial_axes + 2) {
    invalid("a {}-D kernel needs an input of rank {}, not {}", spatial_axes, spatial_axes + 2, to_string(x->type()));
  }
  Ints order{0};
  for (int64_t axis = 0; axis < spatial_axes; ++axis) order.push_back(axis + 2);
  order.push_back(1);
  return node.transpose(x, std::move(order));
}

Value* to_channels_first(NodeContext& node, Value* x, int64_t spatial_axes) {
  Ints order{0, spatial_axes + 1};
  for (int64_t axis = 0; axis < spatial_axes; ++axis) order.push_back(axis + 1);
  return node.transpose(x, std::move(order));
}

}  // namespace mxflow::importer
