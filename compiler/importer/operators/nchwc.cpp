// Importing the com.microsoft.nchwc operators, on plain tensors. channel_blocks.h describes their layout.
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/convolution.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/pooling.h"
#include "compiler/importer/operators/window.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/resize.h"

namespace mxflow::importer {
namespace {

int64_t channel_block(NodeContext& node) {
  const std::optional<int64_t> size = node.find<int64_t>("block_size");
  if (!size) {
    unsupported(
        "ONNX Runtime saved this model for one kind of CPU, and it does not show whether its channels are in blocks of "
        "8 or 16; use the original model, or save it with ORT_ENABLE_EXTENDED, or give it the metadata property "
        "nchwc_block_size");
  }
  if (*size != 8 && *size != 16) invalid("block_size must be 8 or 16, not {}", *size);
  return *size;
}

Value* blocked_input(NodeContext& node) { return with_rank(node, as_float(node.input(0)), 4, "the input"); }

void import_reorder_input(NodeContext& node) {
  Value* x = blocked_input(node);
  if (node.flag("channels_last")) x = to_channels_first(node, x, 2);
  const int64_t block = channel_block(node);
  const dfp::Dim channels = x->type().dim(1);
  if (channels.is_number() && channels.number() % block == 0) return node.set_output(x);
  Value* missing = channels.is_number() ? node.ints({block - channels.number() % block})
                                        : node.binary(dfp::BinaryFunction::kModulo,
                                                      node.minus(node.index(0), node.size(x, 1)), node.index(block));
  node.set_output(node.add(dfp::Pad{}, {x, node.concat({node.ints(Ints(5, 0)), missing, node.ints({0, 0})})}));
}

void import_reorder_output(NodeContext& node) {
  Value* x = blocked_input(node);
  const auto channels = node.require<int64_t>("channels");
  if (channels < 1) invalid("channels must be positive, not {}", channels);
  if (x->type().dim(1) != dfp::Dim(channels)) {
    Value* end = node.ints({channels});
    const dfp::Dim given = x->type().dim(1);
    if (!given.is_number() || given.number() < channels) {
      end = provided(node, end, node.less_or_equal(end, node.size(x, 1)), "the input has too few channels");
    }
    x = node.slice(x, 1, node.ints({0}), end);
  }
  node.set_output(node.flag("channels_last") ? to_channels_last(node, x, 2) : x);
}

// The weights have ONNX's shape, but lie as [filters / block, inputs / block, rows, columns, input, filter]. Fewer
// inputs than a block holds are not blocked.
Value* unblocked_weights(NodeContext& node, Value* weights, int64_t block) {
  if (!weights->type().is_static() || weights->type().rank() != 4) {
    unsupported("the weights must have four fixed sizes, not {}", to_string(weights->type()));
  }
  const Ints sizes = weights->type().sizes();
  const int64_t inner = sizes[1] < block ? 1 : block;
  if (sizes[0] % block != 0 || sizes[1] % inner != 0) {
    invalid("the weights are {}, which is not in blocks of {}", to_string(weights->type()), block);
  }
  weights = node.reshape_to(weights, node.ints({sizes[0] / block, sizes[1] / inner, sizes[2], sizes[3], inner, block}));
  return node.reshape_to(node.transpose(weights, {2, 3, 1, 4, 0, 5}),
                         node.ints({sizes[2], sizes[3], sizes[1], sizes[0]}));
}

void import_blocked_conv(NodeContext& node) {
  Value* x = blocked_input(node);
  x = to_channels_last(node, x, read_spatial_axes(node, x, node.input(1)));
  Value* weights = unblocked_weights(node, node.input(1), channel_block(node));
  Value* y = to_channels_first(node, node.add(read_conv(node), {x, weights, node.optional_input(2)}), 2);
  node.set_output(add_and_activate(node, y));
}

void import_blocked_max_pool(NodeContext& node) {
  node.flag("storage_order");  // There are no indices to count.
  node.set_output(max_pool(node, blocked_input(node)));
}

void import_blocked_average_pool(NodeContext& node) {
  node.set_output(average_pool(node, blocked_input(node), kNewestOpset));
}

template <dfp::ReduceFunction kFunction>
void import_blocked_global_pool(NodeContext& node) {
  node.set_output(pool_globally(node, kFunction, blocked_input(node)));
}

void import_blocked_upsample(NodeContext& node) {
  const Ints scales = node.require<Ints>("scales");
  if (scales.size() != 4 || scales[0] != 1 || scales[1] != 1 || scales[2] < 1 || scales[3] < 1) {
    invalid("scales must be 1, 1 and two positive factors, not {}", dfp::to_string(scales));
  }
  using enum dfp::Coordinates;
  const size_t coordinates =
      node.choice("coordinate_transformation_mode", std::array{"asymmetric", "align_corners", "half_pixel"});
  const dfp::Resize resize{.mode = node.choice<dfp::ResizeMode>("mode", 2),
                           .coordinates = std::array{kAsymmetric, kAlignCorners, kHalfPixel}[coordinates],
                           .rounding = dfp::Rounding::kFloor};
  if (resize.mode == dfp::ResizeMode::kNearest && resize.coordinates != kAsymmetric) {
    invalid("the mode 'nearest' needs asymmetric coordinates");
  }
  Value* factors = node.floats({1, 1, static_cast<float>(scales[2]), static_cast<float>(scales[3])});
  node.set_output(node.add(resize, {blocked_input(node), nullptr, factors}));
}

}  // namespace

OnnxOperators nchwc_operators() {
  return {
      {"com.microsoft.nchwc.AveragePool", import_blocked_average_pool},
      {"com.microsoft.nchwc.Conv", import_blocked_conv, 1,
       "A model that does not show [its block size](onnx.md#models-that-onnx-runtime-saved)"},
      {"com.microsoft.nchwc.GlobalAveragePool", import_blocked_global_pool<dfp::ReduceFunction::kMean>},
      {"com.microsoft.nchwc.GlobalMaxPool", import_blocked_global_pool<dfp::ReduceFunction::kMaximum>},
      {"com.microsoft.nchwc.MaxPool", import_blocked_max_pool},
      {"com.microsoft.nchwc.ReorderInput", import_reorder_input},
      {"com.microsoft.nchwc.ReorderOutput", import_reorder_output},
      {"com.microsoft.nchwc.Upsample", import_blocked_upsample},
  };
}

}  // namespace mxflow::importer
