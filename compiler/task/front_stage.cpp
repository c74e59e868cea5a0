// From a picture of any size to a network's input.
#include <cmath>

#include "compiler/task/families.h"
#include "compiler/task/stages.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/resize.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::task {
namespace {

using ir::Builder;
using ir::Value;

// The grey that YOLO detectors see around their pictures in training.
constexpr double kGreyAround = 114;

// A part of the picture fills a part of the input. Each is a height and a width, in float64.
struct Placing {
  Value* size;  // Of the whole picture.
  Value* taken;
  Value* skipped;  // Before what is taken.
  Value* filled;
  Value* margin;  // Before what is filled.
  Value* step;    // In the picture, for a pixel of the input.
};

Placing place(Builder& builder, Value* picture, const Recipe& recipe) {
  using enum dfp::UnaryFunction;
  using Fit = Preprocessing::Fit;
  const Fit fit = *recipe.task.pictures.fit;
  const bool is_in_corner = fit == Fit::kLetterbox && recipe.family != nullptr && recipe.family->fills_from_corner;
  Value* size = builder.shape(picture, 0, 2);
  size = builder.add(dfp::Require{"the picture is empty"}, {size, builder.less(builder.index(0), size)});
  size = builder.cast(size, ElementType::kFloat64);
  Value* input = builder.cast(builder.ints({recipe.input.height, recipe.input.width}), ElementType::kFloat64);
  Value* gain = builder.reduce(fit == Fit::kCrop ? dfp::ReduceFunction::kMaximum : dfp::ReduceFunction::kMinimum,
                               builder.over(input, size), {0});
  const auto whole = [&](Value* x) {
    return builder.unary(kClamp, builder.unary(is_in_corner ? kFloor : kRound, x), 1, INFINITY);
  };
  const auto half_of = [&](Value* x) {
    return builder.unary(kFloor, builder.times(x, builder.like(x, is_in_corner ? 0 : 0.5)));
  };
  Value* taken = fit == Fit::kCrop ? whole(builder.over(input, gain)) : size;
  Value* filled = fit == Fit::kLetterbox ? whole(builder.times(size, gain)) : input;
  Value* step = is_in_corner ? builder.over(input, builder.times(input, gain)) : builder.over(taken, filled);
  return {size, taken, half_of(builder.minus(size, taken)), filled, half_of(builder.minus(input, filled)), step};
}

// Detectors are trained on pictures that OpenCV has shrunk, and classifiers on Pillow's, which average all pixels.
Value* fitted(Builder& builder, Value* pixels, const Placing& placing, const Recipe& recipe) {
  const auto counts = [&](Value* x) { return builder.cast(x, ElementType::kInt64); };
  Value* axes = builder.ints({0, 1});
  if (recipe.task.pictures.fit == Preprocessing::Fit::kCrop) {
    pixels = builder.add(dfp::Slice{},
                         {pixels, counts(placing.skipped), counts(builder.plus(placing.skipped, placing.taken)), axes});
  }
  const bool averages = recipe.task.kind == Task::Kind::kClassify;
  const dfp::Resize resize{
      .mode = dfp::ResizeMode::kLinear, .axes = {0, 1}, .exclude_outside = averages, .antialias = averages};
  pixels = builder.add(resize, {pixels, nullptr, nullptr, counts(placing.filled)});
  if (recipe.task.pictures.bgr && recipe.input.channels == 3) pixels = builder.reverse(pixels, {2});
  if (recipe.task.pictures.fit == Preprocessing::Fit::kLetterbox) {
    Value* after = builder.minus(builder.ints({recipe.input.height, recipe.input.width}),
                                 counts(builder.plus(placing.margin, placing.filled)));
    // As rows of bytes, which are copied whole.
    Value* pads = builder.times(builder.concat({counts(placing.margin), after}), builder.ints({1, 3, 1, 3}));
    pixels = builder.add(dfp::Pad{}, {builder.add(dfp::Flatten{}, {pixels}), pads, builder.like(pixels, kGreyAround)});
  }
  return builder.reshape(pixels, {recipe.input.height, recipe.input.width, 3});
}

Value* scaled(Builder& builder, Value* pixels, const Preprocessing& pictures, const PictureLayout& layout) {
  const auto list = [&](const std::vector<double>& values) {
    return builder.constant(dfp::tensor_from_doubles(ElementType::kFloat32, {std::ssize(values)}, values));
  };
  if (layout.element == ElementType::kUint8 && layout.channels == 3) return pixels;
  pixels = builder.cast(pixels, ElementType::kFloat32);
  if (layout.channels == 1) {
    pixels = builder.reduce(dfp::ReduceFunction::kSum, builder.times(pixels, list({0.299, 0.587, 0.114})), {2}, true);
  }
  if (layout.element == ElementType::kUint8) return builder.unary(dfp::UnaryFunction::kRound, pixels);
  if (pictures.mean != std::vector<double>{0}) pixels = builder.minus(pixels, list(pictures.mean));
  return pictures.deviation != std::vector<double>{1} ? builder.over(pixels, list(pictures.deviation)) : pixels;
}

Value* way_back(Builder& builder, const Placing& placing) {
  Value* terms = builder.minus(placing.skipped, builder.times(placing.margin, placing.step));
  Value* rows = builder.reshape(builder.concat({placing.step, terms, placing.size}), {3, 2});
  return builder.cast(builder.gather(rows, builder.ints({1, 0, 1, 0}), 1), ElementType::kFloat32);
}

}  // namespace

ir::Graph front_stage(const Recipe& recipe, const PictureLayout& layout) {
  ir::Graph graph;
  Builder builder(graph, graph.body(), {{"Task", "picture"}});
  Value* picture = graph.body().add_argument(
      {ElementType::kUint8, dfp::Dims{graph.add_symbol("height"), graph.add_symbol("width"), 3}});
  const Placing placing = place(builder, picture, recipe);
  Value* input = builder.cast(scaled(builder, fitted(builder, picture, placing, recipe), recipe.task.pictures, layout),
                              layout.element);
  if (!layout.channels_last) input = builder.transpose(input, {2, 0, 1});
  graph.body().add_result(builder.reshape(input, layout.shape()));
  graph.body().add_result(way_back(builder, placing));
  graph.input_names = {"picture"};
  graph.output_names = {"input", "way back"};
  return graph;
}

}  // namespace mxflow::task
