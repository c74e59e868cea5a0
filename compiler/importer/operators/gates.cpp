// Importing the gates that ONNX Runtime's builder of language models fuses.
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/normalization.h"

namespace mxflow::importer {
namespace {

// An input in the type in which the first one is computed.
Value* gate_operand(NodeContext& node, size_t index) {
  return node.cast(as_float(node.input(index)), working_type(node.input(0)->type().element));
}

void import_gated_add(NodeContext& node) {
  if (node.optional_input(3) != nullptr) unsupported("gate_weight is not implemented");
  Value* x = gate_operand(node, 0);
  Value* y = with_shape_of(node, gate_operand(node, 1), x, "Y");
  set_narrowed_output(node, node.plus(x, node.times(y, broadcast_onto(node, gate_operand(node, 2), x))));
}

// The last axis holds runs as long as the scale, each of which is normalised by itself.
void import_gated_rms_norm(NodeContext& node) {
  Value* x = gate_operand(node, 0);
  Value* scale = with_rank(node, gate_operand(node, 1), 1, "the scale");
  Value* gate = with_shape_of(node, gate_operand(node, 2), x, "the gate");
  Value* length = node.shape(scale);
  Value* runs = node.reshape_to(x, {node.shape(x, 0, -1), node.over(node.size(x, -1), length), length});
  Value* y = node.add(dfp::LayerNorm{.epsilon = node.real("epsilon", 1e-5F), .rms = true}, {runs, scale});
  const bool is_sigmoid = node.choice("activation", std::array{"silu", "swish", "sigmoid"}) == 2;
  gate = node.unary(is_sigmoid ? dfp::UnaryFunction::kSigmoid : dfp::UnaryFunction::kSilu, gate);
  set_narrowed_output(node, node.times(node.reshape_to(y, {node.shape(x)}), gate));
}

void import_linear_attention_gate(NodeContext& node) {
  Value* a = gate_operand(node, 0);
  Value* biased = node.plus(a, list_along(node, gate_operand(node, 1), a, -1, "dt_bias"));
  Value* scale = list_along(node, gate_operand(node, 2), a, -1, "decay_scale");
  set_narrowed_output(node, node.times(node.unary(dfp::UnaryFunction::kSoftplus, biased), scale));
  node.optional_input(3);  // It may be there without the second output.
  if (!node.wants_output(1)) return;
  Value* rate = node.unary(dfp::UnaryFunction::kSigmoid, with_shape_of(node, gate_operand(node, 3), a, "b"));
  node.set_output(1, node.cast(rate, node.input(0)->type().element));
}

void import_scaled_silu(NodeContext& node) {
  Value* x = gate_operand(node, 0);
  Value* scale = node.like(x, node.real("alpha", 1));
  if (node.optional_input(1) != nullptr) scale = as_scalar(node, gate_operand(node, 1), "the scale");
  set_narrowed_output(node, node.unary(dfp::UnaryFunction::kSilu, node.times(x, scale)));
}

}  // namespace

OnnxOperators gate_operators() {
  return {
      {"com.microsoft.GatedAdd", import_gated_add, 1, "`gate_weight`"},
      {"com.microsoft.GatedRMSNorm", import_gated_rms_norm},
      {"com.microsoft.LinearAttentionGate", import_linear_attention_gate},
      {"com.microsoft.ScaledSiLU", import_scaled_silu},
  };
}

}  // namespace mxflow::importer
