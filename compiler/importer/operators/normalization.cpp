// Importing the operators that normalise their input.
#include <cmath>

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/layer_normalization.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/reduction.h"

namespace mxflow::importer {
namespace {

using dfp::BinaryFunction;

// Batch normalisation of one input. Parameters and statistics have one entry for each channel or, unless
// `per_channel`, for each element of a sample. The 16-bit floats are computed in float32.
class BatchNorm {
 public:
  BatchNorm(NodeContext& node, bool per_channel) : node_(&node), per_channel_(per_channel) {
    const dfp::TensorType& type = node.input(0)->type();
    if (!dfp::is_float(type.element) || (type.has_rank() && type.rank() == 0)) {
      invalid("needs a floating-point input of rank 1 or more, not {}", to_string(type));
    }
    type_ = type.element == ElementType::kFloat64 ? type.element : ElementType::kFloat32;
    x_ = node.cast(node.input(0), type_);
  }

  Value* parameter(size_t index) const {
    Value* value = node_->input(index);
    const dfp::TensorType& x = x_->type();
    dfp::TensorType expected{value->type().element};
    if (per_channel_) {
      expected.shape = dfp::Dims{x.has_rank() && x.rank() == 1 ? dfp::Dim(1) : x.dim(1)};
    } else if (x.has_rank()) {
      expected.shape = dfp::Dims(x.shape->begin() + 1, x.shape->end());
    }
    if (!dfp::is_float(expected.element) || !compatible(value->type(), expected)) {
      invalid("input {} is {}, which does not fit an input of {}", index, to_string(value->type()), to_string(x));
    }
    if (per_channel_ && x.has_rank() && x.rank() > 1) value = list_along(*node_, value, x_, 1, "a parameter");
    return node_->cast(value, type_);
  }

  // The batch's own mean and population variance.
  std::pair<Value*, Value*> statistics() const {
    Value* axes = node_->ints({0});
    if (per_channel_) axes = node_->add(dfp::Concat{}, {axes, node_->axes_from(x_, 2)});
    const dfp::Reduce average{.function = dfp::ReduceFunction::kMean};
    Value* mean = node_->add(average, {x_, axes});
    Value* deviation = node_->binary(BinaryFunction::kSubtract, x_, align(mean));
    return {mean, node_->add(average, {node_->binary(BinaryFunction::kMultiply, deviation, deviation), axes})};
  }

  // x * scale + shift, where both fold to constants if the parameters are constant.
  Value* normalize(Value* mean, Value* variance, float epsilon) const {
    Value* padded = node_->binary(BinaryFunction::kAdd, variance, node_->scalar(type_, epsilon));
    Value* deviation = node_->add(dfp::Unary{dfp::UnaryFunction::kSqrt}, {padded});
    Value* scale = node_->binary(BinaryFunction::kDivide, parameter(1), deviation);
    Value* offset = node_->binary(BinaryFunction::kMultiply, mean, scale);
    Value* shift = node_->binary(BinaryFunction::kSubtract, parameter(2), offset);
    Value* scaled = node_->binary(BinaryFunction::kMultiply, x_, align(scale));
    return node_->binary(BinaryFunction::kAdd, scaled, align(shift));
  }

  Value* blend(Value* running, Value* current, float momentum) const {
    Value* kept = node_->binary(BinaryFunction::kMultiply, running, node_->scalar(type_, momentum));
    return node_->binary(BinaryFunction::kAdd, kept,
                         node_->binary(BinaryFunction::kMultiply, current, node_->scalar(type_, 1.0 - momentum)));
  }

 private:
  Value* align(Value* parameter) const { return per_channel_ ? along_channels(*node_, parameter, x_) : parameter; }

  NodeContext* node_;
  bool per_channel_;
  ElementType type_;
  Value* x_;
};

// From opset 7 to 13, asking for the statistics is what selects training.
bool is_training(NodeContext& node) {
  if (node.opset() >= 14) return node.flag("training_mode");
  if (node.opset() < 7) return !node.flag("is_test");
  return node.wants_output(1) || node.wants_output(2) || node.wants_output(3) || node.wants_output(4);
}

void import_batch_normalization(NodeContext& node) {
  const bool spatial = node.opset() >= 9 || node.flag("spatial", true);
  // MXNet's exporter wrote spatial=0 beside parameters that are for channels all the same.
  const dfp::TensorType& scale = node.input(1)->type();
  const BatchNorm norm(node, spatial || (scale.has_rank() && scale.rank() == 1));
  const float epsilon = node.real("epsilon", 1e-5F);
  const float momentum = node.real("momentum", 0.9F);
  const auto set_output = [&](size_t index, Value* value, size_t typed_as) {
    node.set_output(index, node.cast(value, node.input(typed_as)->type().element));
  };

  Value* given_mean = norm.parameter(3);
  Value* given_variance = norm.parameter(4);
  if (!is_training(node)) {
    set_output(0, norm.normalize(given_mean, given_variance, epsilon), 0);
    return;
  }
  const auto [mean, variance] = norm.statistics();
  set_output(0, norm.normalize(mean, variance, epsilon), 0);
  set_output(1, norm.blend(given_mean, mean, momentum), 3);
  set_output(2, norm.blend(given_variance, variance, momentum), 4);
  if (node.opset() < 14) {
    set_output(3, mean, 3);
    set_output(4, variance, 4);
  }
}

// A line whose norm is 0 gives zeros.
void import_lp_normalization(NodeContext& node) {
  Value* x = widen(node, as_float(node.input(0)));
  const int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) invalid("attribute 'p' must be 1 or 2, not {}", order);
  Value* terms = order == 1 ? magnitude(node, x) : node.times(x, x);
  Value* norm = node.reduce(dfp::ReduceFunction::kSum, terms, {node.integer("axis", -1)}, true);
  if (order == 2) norm = node.unary(dfp::UnaryFunction::kSqrt, norm);
  Value* divisor = node.select(node.equal(norm, node.like(x, 0)), node.like(x, INFINITY), norm);
  set_narrowed_output(node, node.over(x, divisor));
}

void import_mean_variance_normalization(NodeContext& node) {
  constexpr double kEpsilon = 1e-9;  // From the function that defines the operator.
  Value* x = widen(node, as_float(node.input(0)));
  const bool is_experimental = node.opset() < 9;
  Ints named{0, 2, 3};
  if (is_experimental && node.flag("across_channels")) named = {0, 1, 2, 3};
  if (x->type().has_rank()) std::erase_if(named, [&](int64_t axis) { return axis >= x->type().rank(); });
  Value* axes = node.ints(is_experimental ? named : node.find<Ints>("axes").value_or(named));
  const dfp::Reduce average{.function = dfp::ReduceFunction::kMean, .keep_dims = true, .all_if_empty = true};
  Value* centered = node.minus(x, node.add(average, {x, axes}));
  if (is_experimental && !node.flag("normalize_variance", true)) return set_narrowed_output(node, centered);
  Value* deviation = node.unary(dfp::UnaryFunction::kSqrt, node.add(average, {node.times(centered, centered), axes}));
  set_narrowed_output(node, node.over(centered, node.plus(deviation, node.like(x, kEpsilon))));
}

// To a pool, which slides along axis 1, the channels are a spatial axis.
void import_lrn(NodeContext& node) {
  Value* x = widen(node, as_float(node.input(0)));
  const auto size = node.require<int64_t>("size");
  if (size < 1) invalid("attribute 'size' must be positive, not {}", size);
  const dfp::Pool average{.function = dfp::PoolFunction::kAverage,
                          .kernel = {size},
                          .window = {.padding = dfp::Padding::kSameUpper},
                          .count_padding = true};
  Value* energy = node.add(average, {as_batch_of_channels(node, node.times(x, x))});
  energy = node.times(node.reshape_to(energy, {node.shape(x)}), node.like(x, node.real("alpha", 1e-4F)));
  Value* base = node.plus(energy, node.like(x, node.real("bias", 1)));
  set_narrowed_output(node,
                      node.over(x, node.binary(BinaryFunction::kPower, base, node.like(x, node.real("beta", 0.75F)))));
}

}  // namespace

OnnxOperators normalization_operators() {
  OnnxOperators operators = layer_normalization_operators();
  operators.push_back({"BatchNormalization", import_batch_normalization});
  operators.push_back({"LRN", import_lrn});
  operators.push_back({"LpNormalization", import_lp_normalization});
  operators.push_back({"MeanVarianceNormalization", import_mean_variance_normalization});
  return operators;
}

}  // namespace mxflow::importer
