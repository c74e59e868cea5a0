// Importing the loss functions of classifiers.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

// Input 1, as int64. It must have the shape of the scores without their axis of classes.
Value* labels_of(NodeContext& node) {
  const dfp::TensorType& scores = node.input(0)->type();
  const dfp::TensorType& labels = node.input(1)->type();
  dfp::TensorType expected{labels.element == ElementType::kInt32 ? labels.element : ElementType::kInt64, scores.shape};
  if (scores.has_rank()) {
    if (scores.rank() < 2) invalid("needs scores of rank 2 or more, not {}", to_string(scores));
    expected.shape->erase(expected.shape->begin() + 1);
  }
  if (!compatible(labels, expected)) invalid("the labels must be {}, not {}", to_string(expected), to_string(labels));
  Value* shape = node.concat({node.size(node.input(0), 0), node.shape(node.input(0), 2)});
  return with_shape(node, node.cast(node.input(1), ElementType::kInt64), shape, "the labels do not fit the scores");
}

void set_loss_output(NodeContext& node, Value* log_probabilities) {
  Value* labels = labels_of(node);
  const std::optional<int64_t> ignored = node.find<int64_t>("ignore_index");
  Value* is_ignored = ignored ? node.equal(labels, node.index(*ignored)) : nullptr;
  const auto unless_ignored = [&](Value* x) { return ignored ? node.select(is_ignored, node.like(x, 0), x) : x; };

  Value* classes = unless_ignored(labels);
  classes = provided(node, classes, node.less_or_equal(node.index(0), classes), "a label is negative");
  Value* picked = node.add(dfp::GatherElements{1}, {log_probabilities, node.unsqueeze(classes, {1})});
  Value* losses = node.unary(dfp::UnaryFunction::kNegate, widen(node, node.squeeze(picked, {1})));
  Value* weights = node.optional_input(2);
  if (weights != nullptr) {
    require_same_element(node.input(0), weights);
    weights = widen(node, node.gather(list_along(node, weights, log_probabilities, 1, "the weight"), classes));
    losses = node.times(losses, weights);
  }
  losses = unless_ignored(losses);

  enum Reduction { kMean, kSum, kNone };
  const size_t reduction = node.choice("reduction", std::array{"mean", "sum", "none"});
  const auto total = [&](Value* x) {
    return node.add(dfp::Reduce{.function = dfp::ReduceFunction::kSum, .all_if_empty = true}, {x, node.ints({})});
  };
  if (reduction != kNone) losses = total(losses);
  if (reduction == kMean) {
    if (weights == nullptr) weights = node.expand(node.like(losses, 1), node.shape(labels));
    losses = node.over(losses, total(unless_ignored(weights)));
  }
  set_narrowed_output(node, losses);
}

void import_negative_log_likelihood(NodeContext& node) { set_loss_output(node, as_float(node.input(0))); }

void import_softmax_cross_entropy(NodeContext& node) {
  Value* log_probabilities = node.add(dfp::Softmax{.axis = 1, .log = true}, {widen(node, node.input(0))});
  set_loss_output(node, log_probabilities);
  node.set_output(1, node.cast(log_probabilities, node.input(0)->type().element));
}

}  // namespace

OnnxOperators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", import_negative_log_likelihood, 12},
      {"SoftmaxCrossEntropyLoss", import_softmax_cross_entropy, 12},
  };
}

}  // namespace mxflow::importer
