// Importing the activation functions.
#include <cmath>

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/activation.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/fused_activation.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::importer {
namespace {

using dfp::UnaryFunction;

Value* wide_input(NodeContext& node) { return widen(node, as_float(node.input(0))); }

template <dfp::UnaryFunction kFunction>
void import_plain(NodeContext& node) {
  node.set_output(node.unary(kFunction, node.input(0)));
}

void import_relu(NodeContext& node) {
  Value* x = node.input(0);
  node.set_output(dfp::is_float(x->type().element) ? node.unary(UnaryFunction::kClamp, x, 0, INFINITY)
                                                   : node.binary(dfp::BinaryFunction::kMaximum, x, node.like(x, 0)));
}

// `activate` has these formulas and their defaults.
void set_activated_output(NodeContext& node, const FusedActivation& activation) {
  node.set_output(activate(node, node.input(0), activation));
}

void import_leaky_relu(NodeContext& node) { set_activated_output(node, {"LeakyRelu", node.find<float>("alpha")}); }

// Before opset 7, a list of slopes runs along the channels. As in ONNX Runtime, the slope may also broadcast x.
void import_prelu(NodeContext& node) {
  Value* x = node.input(0);
  Value* slope = node.input(1);
  if (node.opset() < 7 && NodeContext::rank_of(slope) == 1) slope = along_channels(node, slope, x);
  node.set_output(node.binary(dfp::BinaryFunction::kLeakyRelu, x, slope));
}

void import_thresholded_relu(NodeContext& node) {
  set_activated_output(node, {"ThresholdedRelu", node.find<float>("alpha")});
}

void import_elu(NodeContext& node) { set_activated_output(node, {"Elu", node.find<float>("alpha")}); }

void import_selu(NodeContext& node) {
  FusedActivation selu{.name = "Selu", .alpha = node.find<float>("alpha"), .gamma = node.find<float>("gamma")};
  if (node.opset() < 6) {
    selu.alpha = selu.alpha.value_or(1.6732F);
    selu.gamma = selu.gamma.value_or(1.0507F);
  }
  set_activated_output(node, selu);
}

void import_celu(NodeContext& node) {
  const float alpha = node.real("alpha", 1);
  if (alpha == 1) return node.set_output(node.unary(UnaryFunction::kElu, node.input(0), 1));
  Value* x = wide_input(node);
  Value* ratio = node.over(x, node.like(x, alpha));
  // exp(ratio) - 1, which ELU gives more exactly where the ratio is negative.
  Value* growth = alpha > 0 ? node.unary(UnaryFunction::kElu, ratio, 1)
                            : node.minus(node.unary(UnaryFunction::kExp, ratio), node.like(x, 1));
  set_narrowed_output(node, node.select(node.less(x, node.like(x, 0)), node.times(growth, node.like(x, alpha)), x));
}

void import_hard_sigmoid(NodeContext& node) {
  set_activated_output(node, {"HardSigmoid", node.find<float>("alpha"), node.find<float>("beta")});
}

void import_softsign(NodeContext& node) { set_activated_output(node, {"Softsign"}); }

void import_mish(NodeContext& node) {
  Value* x = wide_input(node);
  set_narrowed_output(node, node.times(x, node.unary(UnaryFunction::kTanh, node.unary(UnaryFunction::kSoftplus, x))));
}

void set_swish_output(NodeContext& node, float alpha) {
  if (alpha == 1) return node.set_output(node.unary(UnaryFunction::kSilu, node.input(0)));
  Value* x = wide_input(node);
  set_narrowed_output(node, node.times(x, node.unary(UnaryFunction::kSigmoid, node.times(x, node.like(x, alpha)))));
}

void import_swish(NodeContext& node) { set_swish_output(node, node.real("alpha", 1)); }

void import_quick_gelu(NodeContext& node) { set_swish_output(node, node.real("alpha", 1.702F)); }

void import_gelu(NodeContext& node) {
  const bool is_exact = node.choice("approximate", std::array{"none", "tanh"}) == 0;
  node.set_output(node.unary(is_exact ? UnaryFunction::kGelu : UnaryFunction::kGeluTanh, node.input(0)));
}

void set_biased_output(NodeContext& node, dfp::UnaryFunction function, Value* bias) {
  if (bias == nullptr) return node.set_output(node.unary(function, node.input(0)));
  require_same_element(node.input(0), bias);
  Value* x = wide_input(node);
  set_narrowed_output(node, node.unary(function, node.plus(x, list_along(node, widen(node, bias), x, -1, "the bias"))));
}

void import_bias_gelu(NodeContext& node) { set_biased_output(node, UnaryFunction::kGelu, node.input(1)); }

void import_fast_gelu(NodeContext& node) { set_biased_output(node, UnaryFunction::kGeluTanh, node.optional_input(1)); }

void import_shrink(NodeContext& node) {
  const float threshold = node.real("lambd", 0.5F);
  const float bias = node.real("bias", 0);
  Value* wide = widen_to_float(node, node.input(0));
  // Integers that move by a whole number stay integers, since float64 does not hold them all.
  const bool is_whole = dfp::is_integer(node.input(0)->type().element) && std::trunc(bias) == bias;
  Value* x = is_whole ? node.input(0) : wide;
  Value* step = is_whole ? node.cast(node.scalar(ElementType::kInt64, bias), x->type().element) : node.like(x, bias);
  Value* is_low = node.less(wide, node.like(wide, -threshold));
  Value* is_high = node.less(node.like(wide, threshold), wide);
  Value* unless_low = node.select(is_high, node.minus(x, step), node.like(x, 0));
  set_narrowed_output(node, node.select(is_low, node.plus(x, step), unless_low));
}

template <bool kLogarithm>
void import_softmax(NodeContext& node) {
  Value* x = node.input(0);
  node.set_output(
      softmax_in_opset(node, x, {node.integer("axis", node.opset() >= 13 ? -1 : 1), kLogarithm}, node.opset()));
}

}  // namespace

Value* softmax_in_opset(NodeContext& node, Value* x, const dfp::Softmax& op, int64_t opset) {
  const dfp::TensorType& type = x->type();
  const bool is_last = type.has_rank() ? dfp::normalize_axis(op.axis, type.rank()) == type.rank() - 1 : op.axis == -1;
  if (opset >= 13 || is_last) return node.add(op, {x});
  Value* rows = node.add(dfp::Softmax{.log = op.log}, {node.add(dfp::Flatten{op.axis}, {x})});
  return node.reshape_to(rows, {node.shape(x)});
}

OnnxOperators activation_operators() {
  return {
      {"Celu", import_celu, 12},
      {"Elu", import_elu},
      {"Gelu", import_gelu, 20},
      {"HardSigmoid", import_hard_sigmoid},
      {"HardSwish", import_plain<UnaryFunction::kHardSwish>, 14},
      {"LeakyRelu", import_leaky_relu},
      {"LogSoftmax", import_softmax<true>},
      {"Mish", import_mish, 18},
      {"PRelu", import_prelu},
      {"Relu", import_relu},
      {"Selu", import_selu},
      {"Shrink", import_shrink, 9},
      {"Sigmoid", import_plain<UnaryFunction::kSigmoid>},
      {"Softmax", import_softmax<false>},
      {"Softplus", import_plain<UnaryFunction::kSoftplus>},
      {"Softsign", import_softsign},
      {"Swish", import_swish, 24},
      {"ThresholdedRelu", import_thresholded_relu},
      {"com.microsoft.BiasGelu", import_bias_gelu},
      {"com.microsoft.FastGelu", import_fast_gelu},
      {"com.microsoft.Gelu", import_plain<UnaryFunction::kGelu>},
      {"com.microsoft.QuickGelu", import_quick_gelu},
  };
}

}  // namespace mxflow::importer
