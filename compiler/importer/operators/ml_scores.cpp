// What the estimators of ai.onnx.ml do before and after their own arithmetic.
#include "compiler/importer/operators/ml_scores.h"

#include <cmath>
#include <numbers>

#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/ordering.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::importer {
namespace {

// With Winitzki's approximation of the inverse error function, which ONNX's reference prescribes in effect.
Value* probit(NodeContext& node, Value* p) {
  using enum dfp::UnaryFunction;
  constexpr double kShape = 0.147;
  Value* one = node.like(p, 1);
  Value* x = node.minus(node.plus(p, p), one);
  Value* log = node.unary(kLog, node.times(node.minus(one, x), node.plus(one, x)));
  Value* v = node.plus(node.like(p, 2 / (std::numbers::pi * kShape)), node.times(log, node.like(p, 0.5)));
  Value* root = node.unary(kSqrt, node.minus(node.times(v, v), node.over(log, node.like(p, kShape))));
  Value* square = node.unary(kClamp, node.minus(root, v), 0, INFINITY);
  return node.times(node.unary(kSign, x), node.unary(kSqrt, node.plus(square, square)));
}

Value* softmax_of_nonzero(NodeContext& node, Value* scores) {
  constexpr double kLeastScore = 1e-7;
  Value* is_zero = node.less_or_equal(node.unary(dfp::UnaryFunction::kAbs, scores), node.like(scores, kLeastScore));
  return node.add(dfp::Softmax{}, {node.select(is_zero, node.like(scores, -INFINITY), scores)});
}

}  // namespace

Value* as_rows(NodeContext& node, Value* x, ElementType type) {
  x = node.cast(as_number(x), type);
  if (x->type().has_rank() && x->type().rank() == 2) return x;
  // In front, a list or a scalar gets an axis of 1.
  return node.add(dfp::Flatten{}, {node.expand(x, node.ints({1, 1}))});
}

Value* post_transformed(NodeContext& node, Value* scores, PostTransform transform) {
  switch (transform) {
    case PostTransform::kSoftmax:
      return node.add(dfp::Softmax{}, {scores});
    case PostTransform::kLogistic:
      return node.unary(dfp::UnaryFunction::kSigmoid, scores);
    case PostTransform::kSoftmaxZero:
      return softmax_of_nonzero(node, scores);
    case PostTransform::kProbit:
      return probit(node, scores);
    default:
      return scores;
  }
}

// As in ONNX Runtime, there is no softmax of one score.
Value* scores_of_two(NodeContext& node, Value* second, PostTransform transform, bool is_probability) {
  const bool is_margin = transform == PostTransform::kLogistic || !is_probability;
  Value* both = node.concat({node.minus(node.like(second, is_margin ? 0 : 1), second), second}, 1);
  const bool is_softmax = transform == PostTransform::kSoftmax || transform == PostTransform::kSoftmaxZero;
  return is_softmax ? both : post_transformed(node, both, transform);
}

Value* best_class(NodeContext& node, Value* scores) {
  return node.squeeze(node.add(dfp::TopIndices{}, {scores, node.index(1)}), {1});
}

Value* class_above(NodeContext& node, Value* second, double threshold) {
  return node.squeeze(node.cast(node.less(node.like(second, threshold), second), ElementType::kInt64), {1});
}

}  // namespace mxflow::importer
