// Importing the operators that sample images and choose among boxes.
#include "dfp-format/core/ops/sampling.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/crop_and_resize.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/window.h"

namespace mxflow::importer {
namespace {

void import_grid_sample(NodeContext& node) {
  Value* x = node.input(0);
  Value* grid = node.input(1);
  const int64_t rank = NodeContext::rank_of(x->type().has_rank() ? x : grid);
  if (rank < 3) invalid("the input must have rank 3 or more, not {}", rank);
  if (grid->type().has_rank() && grid->type().rank() != rank) {
    invalid("the grid must have the input's rank of {}, but is {}", rank, to_string(grid->type()));
  }
  // The names lost their "bi" in opset 20. Exporters mix them up.
  const size_t mode = node.choice("mode", std::array{"linear", "nearest", "cubic", "bilinear", "bicubic"});
  using enum dfp::Interpolation;
  const dfp::GridSample op{
      .interpolation = std::array{kLinear, kNearest, kCubic, kLinear, kCubic}[mode],
      .outside = node.choice<dfp::Outside>("padding_mode"),
      .coordinates = node.flag("align_corners") ? dfp::GridCoordinates::kCenters : dfp::GridCoordinates::kEdges};
  node.set_output(to_channels_first(node, node.add(op, {to_channels_last(node, x, rank - 2), grid}), rank - 2));
}

// The points of a volume of these three sizes, as rows of x, y and z from -1 to 1.
Value* unit_points(NodeContext& node, Value* sizes, ElementType type, bool align_corners) {
  Value* columns = node.slice(sizes, 0, 2, 3);
  Value* area = node.times(columns, node.slice(sizes, 0, 1, 2));
  Value* numbers = node.unsqueeze(node.iota(node.times(area, node.slice(sizes, 0, 0, 1))), {1});
  Value* reversed = node.gather(sizes, node.ints({2, 1, 0}));
  Value* indices = node.binary(dfp::BinaryFunction::kRemainder,
                               node.over(numbers, node.concat({node.ints({1}), columns, area})), reversed);
  Value* last = node.minus(reversed, node.index(1));
  Value* span = align_corners ? node.binary(dfp::BinaryFunction::kMaximum, last, node.index(1)) : reversed;
  return node.over(node.cast(node.minus(node.times(indices, node.index(2)), last), type), node.cast(span, type));
}

// An image counts as a volume of depth 1, so the number of spatial axes may stay open.
void import_affine_grid(NodeContext& node) {
  Value* theta = widen(node, as_float(node.input(0)));
  Value* size = node.input(1);
  if (!compatible(size->type(), {ElementType::kInt64, dfp::Dims{4}}) &&
      !compatible(size->type(), {ElementType::kInt64, dfp::Dims{5}})) {
    invalid("size must be a list of 4 or 5 int64, not {}", to_string(size->type()));
  }
  const ElementType type = theta->type().element;
  Value* batch = node.slice(size, 0, 0, 1);
  Value* spatial = node.slice(size, 0, 2, ir::kToTheEnd);
  Value* axes = node.shape(spatial);
  theta = with_sizes(node, theta, {batch, axes, node.plus(axes, node.index(1))}, "theta");

  Value* volume = node.slice(node.concat({node.ints({1}), spatial}), 0, -3, ir::kToTheEnd);
  Value* zero = node.ints({0});
  Value* points = node.slice(unit_points(node, volume, type, node.flag("align_corners")), 1, zero, axes);
  Value* matrices = node.transpose(theta, {0, 2, 1});
  Value* moved =
      node.plus(node.matmul(points, node.slice(matrices, 1, 0, -1)), node.slice(matrices, 1, -1, ir::kToTheEnd));
  set_narrowed_output(node, node.reshape_to(moved, {batch, spatial, axes}));
}

void pool_boxes(NodeContext& node, const dfp::Op& op, Value* boxes, Value* images) {
  Value* x = node.input(0);
  if (x->type().has_rank() && x->type().rank() != 4) invalid("the input must have rank 4, not {}", x->type().rank());
  node.set_output(to_channels_first(node, node.add(op, {to_channels_last(node, x, 2), boxes, images}), 2));
}

void import_roi_align(NodeContext& node) {
  const dfp::RoiAlign op{
      .height = node.integer("output_height", 1),
      .width = node.integer("output_width", 1),
      .scale = node.real("spatial_scale", 1),
      .samples = std::max<int64_t>(node.integer("sampling_ratio", 0), 0),  // PyTorch writes -1 for 0.
      .half_pixel = node.opset() >= 16 &&
                    node.choice("coordinate_transformation_mode", std::array{"half_pixel", "output_half_pixel"}) == 0,
      .maximum = node.choice("mode", std::array{"avg", "max"}) == 1};
  pool_boxes(node, op, node.input(1), node.input(2));
}

void import_max_roi_pool(NodeContext& node) {
  const Ints bins = node.require<Ints>("pooled_shape");
  if (bins.size() != 2) invalid("pooled_shape {} must have 2 entries", dfp::to_string(bins));
  Value* rois = node.input(1);
  if (!compatible(rois->type(), {rois->type().element, dfp::Dims{dfp::Dim(), 5}})) {
    invalid("the regions must be rows of 5, not {}", to_string(rois->type()));
  }
  pool_boxes(node, dfp::RoiPool{bins[0], bins[1], node.real("spatial_scale", 1)}, node.slice(rois, 1, 1, ir::kToTheEnd),
             node.cast(node.gather(rois, node.index(0), 1), ElementType::kInt64));
}

// From rows of a centre and sizes. A negative size counts as 0.
Value* to_corners(NodeContext& node, Value* boxes) {
  boxes = with_sizes(node, boxes, {node.shape(boxes, 0, 2), node.ints({4})}, "the boxes");
  Value* centers = node.slice(boxes, 2, 0, 2);
  Value* sizes =
      node.unary(dfp::UnaryFunction::kClamp, node.slice(boxes, 2, 2, 4), 0, std::numeric_limits<float>::infinity());
  Value* halves = node.times(sizes, node.like(boxes, 0.5));
  return node.concat({node.minus(centers, halves), node.plus(centers, halves)}, 2);
}

void import_non_max_suppression(NodeContext& node) {
  Value* boxes = node.flag("center_point_box") ? to_corners(node, node.input(0)) : node.input(0);
  Value* scores = node.input(1);
  Value* limit = as_list(node, node.optional_input(2));
  Value* overlap = node.optional_input(3);
  const ir::Node* choice = node.node(dfp::NonMaxSuppression{},
                                     {boxes, scores, limit != nullptr ? limit : node.index(0),
                                      overlap != nullptr ? overlap : node.like(scores, 0), node.optional_input(4)});
  Value* chosen = node.unsqueeze(node.slice(choice->output(0), 0, node.ints({0}), choice->output(1)), {1});

  Value* sizes = node.concat({node.size(scores, 0), node.size(scores, 1), node.size(scores, 2)});
  Value* count = node.size(scores, 2);
  Value* strides = node.concat({node.times(node.size(scores, 1), count), count, node.ints({1})});
  Value* rows = node.binary(dfp::BinaryFunction::kRemainder, node.over(chosen, strides), sizes);
  node.set_output(node.reshape_to(rows, {node.size(chosen, 0), node.ints({3})}));
}

}  // namespace

OnnxOperators sampling_operators() {
  return {
      {"AffineGrid", import_affine_grid, 20},
      {"GridSample", import_grid_sample, 16, "An input and a grid that are both of open rank"},
      {"MaxRoiPool", import_max_roi_pool},
      {"NonMaxSuppression", import_non_max_suppression, 10},
      {"RoiAlign", import_roi_align, 10, "A `sampling_ratio` above 4096"},
      {"com.microsoft.CropAndResize", import_crop_and_resize},
      {"com.microsoft.GridSample", import_grid_sample, 1, "What GridSample refuses"},
  };
}

}  // namespace mxflow::importer
