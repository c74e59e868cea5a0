// Importing TensorFlow's crop_and_resize, as gathers of pixels.
#include "compiler/importer/operators/crop_and_resize.h"

#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/sizes.h"
#include "compiler/importer/operators/window.h"

namespace mxflow::importer {
namespace {

// Where the crops' pixels lie along one axis of the image. Both broadcast to [boxes, rows, columns].
struct CropPlaces {
  Value* positions;  // 0 where they are outside.
  Value* are_inside;
};

// The first and last lie on a box's edges, and a single one in its middle. `axis` is 0 for rows and 1 for columns.
CropPlaces crop_places(NodeContext& node, Value* boxes, int64_t axis, Value* extent, Value* count) {
  const ElementType type = boxes->type().element;
  Value* start = node.slice(boxes, 1, axis, axis + 1);
  Value* end = node.slice(boxes, 1, axis + 2, axis + 3);
  Value* span = node.cast(node.minus(extent, node.index(1)), type);
  Value* last = node.cast(node.minus(count, node.index(1)), type);
  Value* steps = node.cast(node.iota(count), type);
  Value* step = node.over(node.times(node.minus(end, start), span), last);
  Value* positions = node.plus(node.times(start, span), node.times(steps, step));
  Value* middle = node.times(node.plus(start, end), node.like(boxes, 0.5));
  Value* edge = node.times(node.select(node.equal(count, node.index(1)), middle, end), span);
  positions = node.unsqueeze(node.select(node.equal(steps, last), edge, positions), {2 - axis});
  Value* zero = node.like(boxes, 0);
  Value* are_inside =
      node.binary(dfp::BinaryFunction::kAnd, node.less_or_equal(zero, positions), node.less_or_equal(positions, span));
  return {node.select(are_inside, positions, zero), are_inside};
}

}  // namespace

void import_crop_and_resize(NodeContext& node) {
  using dfp::UnaryFunction;
  const Sizes sizes(node);
  const ElementType type = working_type({node.input(0), node.input(1)});
  const auto integers = [&](size_t index) { return node.cast(as_integer(node.input(index)), ElementType::kInt64); };
  const Sized x = sizes.require_rank(node.cast(node.input(0), type), "the input", 4);
  const Sized boxes = sizes.require(node.cast(node.input(1), type), "rois", {{}, 4});
  Value* images = sizes.require(integers(2), "batch_indices", boxes[0]).value;
  Value* exist = node.binary(dfp::BinaryFunction::kAnd, node.less_or_equal(node.index(0), images),
                             node.less(images, sizes.list(x[0])));
  images = node.unsqueeze(provided(node, images, exist, "a batch index is out of range"), {1, 2});
  Value* crop = sizes.require(integers(3), "crop_size", Size(2)).value;
  crop = provided(node, crop, node.less(node.index(0), crop), "crop_size must be positive");
  const CropPlaces rows = crop_places(node, boxes.value, 0, sizes.list(x[2]), node.slice(crop, 0, 0, 1));
  const CropPlaces columns = crop_places(node, boxes.value, 1, sizes.list(x[3]), node.slice(crop, 0, 1, 2));

  Value* pixels =
      sizes.reshape(to_channels_last(node, x.value, 2), {sizes.product(x[0], sizes.product(x[2], x[3])), x[1]});
  const auto pick = [&](Value* row, Value* column) {
    Value* line = node.plus(node.times(images, sizes.list(x[2])), node.cast(row, ElementType::kInt64));
    return node.gather(pixels, node.plus(node.times(line, sizes.list(x[3])), node.cast(column, ElementType::kInt64)));
  };
  const auto nearest = [&](Value* positions) {
    return node.unary(UnaryFunction::kFloor, node.plus(positions, node.like(positions, 0.5)));
  };
  // Between what `at` gives for the whole positions on either side.
  const auto blend = [&](Value* positions, const auto& at) {
    Value* below = node.unary(UnaryFunction::kFloor, positions);
    Value* first = at(below);
    Value* rise = node.minus(at(node.unary(UnaryFunction::kCeil, positions)), first);
    return node.plus(first, node.times(rise, node.unsqueeze(node.minus(positions, below), {3})));
  };
  Value* y = nullptr;
  if (node.choice("mode", std::array{"bilinear", "nearest"}) == 0) {
    y = blend(rows.positions,
              [&](Value* row) { return blend(columns.positions, [&](Value* column) { return pick(row, column); }); });
  } else {
    Value* row = nearest(rows.positions);
    y = pick(row, nearest(columns.positions));
  }
  Value* are_inside = node.unsqueeze(node.binary(dfp::BinaryFunction::kAnd, rows.are_inside, columns.are_inside), {3});
  y = node.select(are_inside, y, node.like(y, node.real("extrapolation_value", 0)));
  set_narrowed_output(node, to_channels_first(node, y, 2));
}

}  // namespace mxflow::importer
