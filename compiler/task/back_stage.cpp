// From a network's outputs to the best classes, or to boxes in the picture.
#include "compiler/task/families.h"
#include "compiler/task/stages.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/ordering.h"
#include "dfp-format/core/ops/sampling.h"

namespace mxflow::task {
namespace {

using ir::Builder;
using ir::Value;

ir::Values best_classes(Builder& builder, Value* output, const Recipe& recipe) {
  Value* scores = builder.reshape(builder.cast(output, ElementType::kFloat32), {-1});
  if (recipe.needs_softmax) scores = builder.add(dfp::Softmax{}, {scores});
  Value* classes = builder.add(dfp::TopIndices{}, {scores, builder.index(*recipe.task.top)});
  return {builder.gather(scores, classes), classes};
}

struct Detections {
  Value* corners;
  Value* scores;
  Value* classes;

  Detections at(Builder& builder, Value* indices) const {
    return {builder.gather(corners, indices), builder.gather(scores, indices), builder.gather(classes, indices)};
  }
};

// The entries of a node's first result that its second counts.
Value* counted_part(Builder& builder, const ir::Node* node) {
  return builder.slice(builder.reshape(node->output(0), {-1}), 0, builder.ints({0}), node->output(1));
}

Value* indices_above(Builder& builder, Value* scores, double threshold) {
  return counted_part(builder, builder.node(dfp::Find{}, {builder.less(builder.like(scores, threshold), scores)}));
}

// Few boxes have any score that is high enough, so those are picked first.
Detections without_overlaps(Builder& builder, const Proposals& all, const Recipe& recipe) {
  const int64_t skipped = recipe.family->has_background ? 1 : 0;
  Value* scores = builder.slice(all.scores, all.class_axis, skipped, ir::kToTheEnd);
  Value* best = builder.reduce(dfp::ReduceFunction::kMaximum, scores, {all.class_axis});
  if (all.objectness != nullptr) best = builder.times(best, all.objectness);
  Value* picked = indices_above(builder, best, *recipe.task.min_score);
  Value* corners = builder.gather(all.corners, picked);
  scores = builder.gather(scores, picked, 1 - all.class_axis);
  if (all.class_axis == 1) scores = builder.transpose(scores, {1, 0});
  if (recipe.family->has_one_class) {
    Value* is_best = builder.equal(builder.add(dfp::TopIndices{.axis = 0}, {scores, builder.index(1)}),
                                   builder.unsqueeze(builder.iota(builder.size(scores, 0)), {1}));
    scores = builder.select(is_best, builder.gather(best, picked), builder.like(scores, 0));
  }
  Value* kept = counted_part(
      builder, builder.node(dfp::NonMaxSuppression{},
                            {builder.unsqueeze(corners, {0}), builder.unsqueeze(scores, {0}),
                             builder.index(*recipe.task.max_boxes), builder.like(scores, *recipe.task.max_overlap),
                             builder.like(scores, *recipe.task.min_score)}));
  Value* count = builder.binary(dfp::BinaryFunction::kMaximum, builder.shape(picked), builder.index(1));
  return {builder.gather(corners, builder.binary(dfp::BinaryFunction::kModulo, kept, count)),
          builder.gather(builder.reshape(scores, {-1}), kept),
          builder.plus(builder.over(kept, count), builder.index(skipped))};
}

ir::Values best_boxes(Builder& builder, const Proposals& all, Value* way_back, const Recipe& recipe) {
  using enum dfp::BinaryFunction;
  Detections found = all.classes == nullptr ? without_overlaps(builder, all, recipe)
                                            : Detections{all.corners, all.scores, all.classes}.at(
                                                  builder, indices_above(builder, all.scores, *recipe.task.min_score));
  Value* count = builder.binary(kMinimum, builder.shape(found.scores), builder.index(*recipe.task.max_boxes));
  found = found.at(builder, builder.add(dfp::TopIndices{}, {found.scores, count}));
  const auto row = [&](int64_t index) { return builder.gather(way_back, builder.index(index)); };
  Value* boxes = builder.plus(builder.times(found.corners, row(0)), row(1));
  return {builder.binary(kMinimum, builder.binary(kMaximum, boxes, builder.like(boxes, 0)), row(2)), found.scores,
          found.classes};
}

}  // namespace

ir::Graph back_stage(const Recipe& recipe, const ir::Graph& network) {
  ir::Graph graph;
  Builder builder(graph, graph.body(), {{"Task", "answer"}});
  ir::Values outputs;
  for (const Value* output : network.body().results()) outputs.push_back(graph.body().add_argument(output->type()));
  Value* way_back = graph.body().add_argument(dfp::TensorType::of(ElementType::kFloat32, dfp::Ints{3, 4}));
  for (size_t index = 0; index <= outputs.size(); ++index) graph.input_names.push_back(std::to_string(index));
  const ir::Values results =
      recipe.family == nullptr
          ? best_classes(builder, outputs[0], recipe)
          : best_boxes(builder, recipe.family->read(builder, network, outputs, recipe), way_back, recipe);
  for (Value* result : results) graph.body().add_result(result);
  graph.output_names = {"scores", "classes"};
  if (recipe.family != nullptr) graph.output_names.insert(graph.output_names.begin(), "boxes");
  return graph;
}

}  // namespace mxflow::task
