// Importing deformable convolution: the input is sampled under every tap, and a pointwise convolution sums the samples.
#include <algorithm>
#include <utility>

#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/convolution.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/window.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/sampling.h"

namespace mxflow::importer {
namespace {

// Where the taps lie without offsets. The sizes are lists of one for each spatial axis.
struct RegularGrid {
  ir::Values outputs;
  Value* output_count;
  Value* tap_count;
  Value* positions;  // int64[outputs, taps, spatial axes], with the last axis's coordinate first.
};

RegularGrid regular_grid(NodeContext& node, const dfp::Window& window, Value* x, Value* weights, int64_t spatial_axes) {
  RegularGrid grid{.outputs = ir::Values(spatial_axes), .output_count = node.ints({1}), .tap_count = node.ints({1})};
  ir::Values kernel(spatial_axes);
  ir::Values output_strides;
  ir::Values tap_strides;
  Ints strides;
  Ints dilations;
  Ints starts;
  for (int64_t index = spatial_axes - 1; index >= 0; --index) {
    const dfp::WindowAxis axis = window.parameters(index, 1);
    kernel[index] = node.size(weights, index + 2);
    Value* room =
        node.minus(node.plus(node.size(x, index + 2), node.index(axis.pad_begin + axis.pad_end + axis.dilation - 1)),
                   node.times(kernel[index], node.index(axis.dilation)));
    grid.outputs[index] = node.plus(node.over(room, node.index(axis.stride)), node.index(1));
    output_strides.push_back(std::exchange(grid.output_count, node.times(grid.output_count, grid.outputs[index])));
    tap_strides.push_back(std::exchange(grid.tap_count, node.times(grid.tap_count, kernel[index])));
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    starts.push_back(-axis.pad_begin);
  }
  const auto coordinates = [&](Value* count, const ir::Values& steps, const ir::Values& sizes) {
    Value* quotients = node.over(node.unsqueeze(node.iota(count), {1}), node.concat(steps));
    return node.binary(dfp::BinaryFunction::kRemainder, quotients,
                       node.concat(ir::Values(sizes.rbegin(), sizes.rend())));
  };
  Value* windows = node.times(coordinates(grid.output_count, output_strides, grid.outputs), node.ints(strides));
  Value* taps = node.times(coordinates(grid.tap_count, tap_strides, kernel), node.ints(dilations));
  grid.positions = node.plus(node.unsqueeze(windows, {1}), node.plus(taps, node.ints(starts)));
  return grid;
}

// [batch, offset groups * taps * depth, outputs...] to [batch * offset groups, outputs, taps, depth].
Value* by_tap(NodeContext& node, Value* field, Value* batch, Value* groups, const RegularGrid& grid, int64_t depth) {
  Value* last = node.ints({depth});
  field =
      with_sizes(node, field, {batch, node.times(node.times(groups, grid.tap_count), last), node.concat(grid.outputs)},
                 "the offsets or the mask");
  field = node.reshape_to(field, {node.times(batch, groups), grid.tap_count, last, grid.output_count});
  return node.transpose(field, {0, 3, 1, 2});
}

}  // namespace

void import_deform_conv(NodeContext& node) {
  const auto widened = [&](Value* input) -> Value* {
    if (input == nullptr) return nullptr;
    require_same_element(node.input(0), input);
    return widen(node, as_float(input));
  };
  Value* x = widened(node.input(0));
  Value* weights = widened(node.input(1));
  const int64_t spatial_axes = read_spatial_axes(node, x, weights);
  const dfp::Window window{
      .strides = node.list("strides"), .dilations = node.list("dilations"), .pads = node.list("pads")};
  const int64_t offset_groups = node.integer("offset_group", 1);
  if (offset_groups < 1 || offset_groups > dfp::kMaxElements) {
    invalid("{} offset groups are out of range", offset_groups);
  }
  Value* image = to_channels_last(node, x, spatial_axes);
  window.check(spatial_axes);
  const RegularGrid grid = regular_grid(node, window, x, weights, spatial_axes);

  // Each offset group becomes an image of its own.
  Value* batch = node.size(x, 0);
  Value* groups = node.ints({offset_groups});
  Value* group_channels = node.over(node.size(x, 1), groups);
  Value* spatial = node.shape(image, 1, -1);
  Ints order = dfp::first_axes(spatial_axes + 3);
  std::rotate(order.begin() + 1, order.end() - 2, order.end() - 1);
  image = node.transpose(node.reshape_to(image, {batch, spatial, groups, group_channels}), order);
  image = node.reshape_to(image, {node.times(batch, groups), spatial, group_channels});

  order = dfp::first_axes(spatial_axes);
  std::reverse(order.begin(), order.end());
  Value* offsets =
      node.gather(by_tap(node, widened(node.input(2)), batch, groups, grid, spatial_axes), node.ints(order), 3);
  Value* samples = node.add(dfp::GridSample{.coordinates = dfp::GridCoordinates::kPixels},
                            {image, node.plus(offsets, node.cast(grid.positions, x->type().element))});
  if (Value* mask = widened(node.optional_input(4))) {
    samples = node.times(samples, by_tap(node, mask, batch, groups, grid, 1));
  }

  // Both factors get an axis of channels times taps, as the weights of ONNX have it.
  samples = node.reshape_to(samples, {batch, groups, grid.output_count, grid.tap_count, group_channels});
  samples = node.reshape_to(node.transpose(samples, {0, 2, 1, 4, 3}),
                            {batch, grid.output_count, node.times(node.size(x, 1), grid.tap_count)});
  Value* output_channels = node.size(weights, 0);
  weights =
      node.reshape_to(weights, {output_channels, node.times(node.size(weights, 1), grid.tap_count), node.ints({1})});
  Value* y = node.add(dfp::Conv{.groups = node.integer("group", 1)},
                      {samples, to_core_weights(node, weights, 1), widened(node.optional_input(3))});
  y = node.reshape_to(y, {batch, node.concat(grid.outputs), output_channels});
  set_narrowed_output(node, to_channels_first(node, y, spatial_axes));
}

}  // namespace mxflow::importer
