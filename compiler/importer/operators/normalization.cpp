// Importing the operators that normalise their input.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/ops/movement.h"
#include "dfp-format/ops/reduction.h"
#include "dfp-format/ops/shape.h"

namespace mxflow::importer {
namespace {

using enum dfp::BinaryFunction;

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
    return node_->cast(value, type_);
  }

  // The batch's own mean and population variance.
  std::pair<Value*, Value*> statistics() const {
    Value* axes = node_->ints({0});
    if (per_channel_) axes = node_->add(dfp::Concat{}, {axes, node_->axes_from(x_, 2)});
    const dfp::Reduce average{.function = dfp::ReduceFunction::kMean};
    Value* mean = node_->add(average, {x_, axes});
    Value* deviation = node_->binary(kSubtract, x_, align(mean));
    return {mean, node_->add(average, {node_->binary(kMultiply, deviation, deviation), axes})};
  }

  // x * scale + shift, where both fold to constants if the parameters are constant.
  Value* normalize(Value* mean, Value* variance, float epsilon) const {
    Value* padded = node_->binary(kAdd, variance, node_->scalar(type_, epsilon));
    Value* deviation = node_->add(dfp::Unary{dfp::UnaryFunction::kSqrt}, {padded});
    Value* scale = node_->binary(kDivide, parameter(1), deviation);
    Value* offset = node_->binary(kMultiply, mean, scale);
    Value* shift = node_->binary(kSubtract, parameter(2), offset);
    Value* scaled = node_->binary(kMultiply, x_, align(scale));
    return node_->binary(kAdd, scaled, align(shift));
  }

  Value* blend(Value* running, Value* current, float momentum) const {
    Value* kept = node_->binary(kMultiply, running, node_->scalar(type_, momentum));
    return node_->binary(kAdd, kept, node_->binary(kMultiply, current, node_->scalar(type_, 1.0 - momentum)));
  }

 private:
  // Gives a list for the channels the shape [channels, 1, ...], which broadcasts against x.
  Value* align(Value* parameter) const {
    if (!per_channel_) return parameter;
    if (x_->type().has_rank()) {
      Ints shape(std::max<int64_t>(x_->type().rank() - 1, 1), 1);
      shape[0] = -1;
      return node_->reshape(parameter, shape);
    }
    Value* spatial_axes = node_->add(dfp::Shape{}, {node_->add(dfp::Shape{.start = 2}, {x_})});
    Value* ones = node_->add(dfp::Expand{}, {node_->ints({1}), spatial_axes});
    return node_->add(dfp::Reshape{}, {parameter, node_->add(dfp::Concat{}, {node_->ints({-1}), ones})});
  }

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

}  // namespace

OnnxOperators normalization_operators() {
  return {
      {"BatchNormalization", import_batch_normalization},
  };
}

}  // namespace mxflow::importer
