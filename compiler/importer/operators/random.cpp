// Importing the operators that draw random numbers.
#include "compiler/importer/data_type.h"
#include "compiler/importer/half_precision.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/generator.h"
#include "dfp-format/core/ops/ordering.h"

namespace mxflow::importer {
namespace {

using dfp::Distribution;

ElementType result_type(NodeContext& node, ElementType fallback) {
  const std::optional<int64_t> type = node.find<int64_t>("dtype");
  return type ? element_type(*type) : fallback;
}

Value* draw(NodeContext& node, Distribution distribution, ElementType type, Value* shape) {
  return node.add(dfp::Random{distribution, type, node.seed(node.find<float>("seed"))}, {shape});
}

Value* uniform(NodeContext& node, ElementType type, Value* shape) {
  const double low = node.real("low", 0);
  const double high = node.real("high", 1);
  if (low == 0 && high == 1) return draw(node, Distribution::kUniform, type, shape);
  working_type(type);
  Value* unit = draw(node, Distribution::kUniform, ElementType::kFloat64, shape);
  Value* y = cast_and_round(node, node.plus(node.times(unit, node.like(unit, high - low)), node.like(unit, low)), type);
  // Rounding must not reach the upper bound.
  return node.select(node.equal(y, node.like(y, high)), node.like(y, low), y);
}

Value* normal(NodeContext& node, ElementType type, Value* shape) {
  Value* y = draw(node, Distribution::kNormal, working_type(type), shape);
  y = node.plus(node.times(y, node.like(y, node.real("scale", 1))), node.like(y, node.real("mean", 0)));
  return node.cast(y, type);
}

using Generator = Value* (*)(NodeContext&, ElementType, Value* shape);

template <Generator generate>
void import_of_shape(NodeContext& node) {
  node.set_output(generate(node, result_type(node, ElementType::kFloat32), node.ints(node.require<Ints>("shape"))));
}

template <Generator generate>
void import_like(NodeContext& node) {
  Value* x = node.input(0);
  node.set_output(generate(node, result_type(node, x->type().element), node.shape(x)));
}

void import_bernoulli(NodeContext& node) {
  Value* chances = node.input(0);
  const ElementType type = working_type(chances->type().element);
  Value* hits = node.less(draw(node, Distribution::kUniform, type, node.shape(chances)), node.cast(chances, type));
  node.set_output(node.cast(hits, result_type(node, chances->type().element)));
}

// A sample's class is the number of cumulative probabilities that a uniform number reaches.
void import_multinomial(NodeContext& node) {
  Value* logits = with_rank(node, node.input(0), 2, "the input");
  working_type(logits->type().element);
  const ElementType type = result_type(node, ElementType::kInt32);
  if (type != ElementType::kInt32 && type != ElementType::kInt64) {
    invalid("the samples must be int32 or int64, not {}", name_of(type));
  }
  Value* chances = node.add(dfp::Softmax{}, {node.cast(logits, ElementType::kFloat64)});
  Value* bounds = node.unsqueeze(node.add(dfp::Cumulate{}, {chances, node.index(1)}), {1});
  Value* total = node.gather(bounds, node.ints({-1}), 2);
  total = provided(node, total, node.equal(total, total), "a row of log-probabilities gives no distribution");
  Value* shape = node.concat({node.size(logits, 0), node.ints({node.integer("sample_size", 1), 1})});
  Value* drawn = node.times(draw(node, Distribution::kUniform, ElementType::kFloat64, shape), total);
  node.set_output(node.reduce(dfp::ReduceFunction::kSum, node.cast(node.less_or_equal(bounds, drawn), type), {2}));
}

// The share of elements to drop, as a scalar of `type`. Null if the node is surely not training.
Value* dropout_ratio(NodeContext& node, ElementType type) {
  if (node.opset() < 12) {
    const float ratio = node.real("ratio", 0.5F);
    return node.opset() >= 7 || node.integer("is_test", 0) != 0 ? nullptr : node.scalar(type, ratio);
  }
  Value* ratio = node.optional_input(1);
  Value* is_training = node.optional_input(2);
  if (is_training == nullptr) return nullptr;
  if (is_training->type().element != ElementType::kBool) {
    invalid("training_mode must be bool, not {}", name_of(is_training->type().element));
  }
  Value* condition = as_scalar(node, is_training, "training_mode");
  if (is_training->constant() != nullptr && !is_training->constant()->elements<bool>()[0]) return nullptr;
  ratio = ratio != nullptr ? node.cast(as_scalar(node, ratio, "the ratio"), type) : node.scalar(type, 0.5);
  return node.select(condition, ratio, node.scalar(type, 0));
}

void import_dropout(NodeContext& node) {
  Value* x = node.input(0);
  const ElementType element = x->type().element;
  const ElementType type = working_type(element);
  const ElementType mask_type = node.opset() >= 10 ? ElementType::kBool : element;
  const std::optional<int64_t> seed = node.opset() >= 12 ? node.find<int64_t>("seed") : std::nullopt;
  Value* ratio = dropout_ratio(node, type);
  if (ratio == nullptr) {
    node.set_output(0, x);
    if (node.wants_output(1)) node.set_output(1, node.expand(node.scalar(mask_type, 1), node.shape(x)));
    return;
  }
  Value* one = node.scalar(type, 1);
  Value* fits =
      node.binary(dfp::BinaryFunction::kAnd, node.less_or_equal(node.scalar(type, 0), ratio), node.less(ratio, one));
  ratio = provided(node, ratio, fits, "the ratio must lie in [0, 1)");
  Value* drawn = node.add(dfp::Random{Distribution::kUniform, type, node.seed(seed)}, {node.shape(x)});
  Value* mask = node.less_or_equal(ratio, drawn);
  Value* factors = node.select(mask, node.over(one, node.minus(one, ratio)), node.scalar(type, 0));
  node.set_output(0, node.cast(node.times(node.cast(x, type), factors), element));
  node.set_output(1, node.cast(mask, mask_type));
}

}  // namespace

OnnxOperators random_operators() {
  return {
      {"Bernoulli", import_bernoulli, 15},         {"Dropout", import_dropout},
      {"Multinomial", import_multinomial, 7},      {"RandomNormal", import_of_shape<normal>},
      {"RandomNormalLike", import_like<normal>},   {"RandomUniform", import_of_shape<uniform>},
      {"RandomUniformLike", import_like<uniform>},
  };
}

}  // namespace mxflow::importer
