// Makes a convolution or matrix product of dequantised bytes an integer one, whose sums are scaled afterwards.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/narrow_products.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::passes {
namespace {

// So many products of two differences of bytes fit int32.
constexpr int64_t kMostTerms = INT32_MAX / (UINT8_MAX * UINT8_MAX);

// The node that makes the weights from constant bytes, with one scale or one for each output channel.
const Node* weight_dequantizer(const Value* weights) {
  const auto* dequantize = made_by<dfp::Dequantize>(weights);
  if (dequantize == nullptr) return nullptr;
  const Node& node = *weights->producer();
  const TensorType& stored = node.input(0)->type();
  const TensorType& scale = node.input(1)->type();
  if (node.input(0)->constant() == nullptr || !dfp::is_byte(stored.element) || stored.rank() < 2 ||
      stored.element_count() == 0 || stored.element_count() / stored.dim(-1).number() > kMostTerms ||
      is_four_bit(node.input(0))) {
    return nullptr;
  }
  const bool is_by_channel = scale.is_static() && !dfp::is_per_tensor(scale) &&
                             dequantize->granularity.block_size == 0 &&
                             dfp::normalize_axis(dequantize->granularity.axis, stored.rank()) == stored.rank() - 1;
  return is_by_channel || dfp::is_per_tensor(scale) ? &node : nullptr;
}

Value* product_of_scales(Builder& builder, Value* a, Value* b) {
  if (a->constant() == nullptr || b->constant() == nullptr) return builder.times(a, b);
  const std::array operands{a->fact.value, b->fact.value};
  return builder.graph().add_constant(
      runtime::reference::evaluate(dfp::Binary{dfp::BinaryFunction::kMultiply}, operands)[0]);
}

void use_integers_in(Graph& graph, Node& node) {
  const auto* conv = node.as<dfp::Conv>();
  if ((conv == nullptr && !node.as<dfp::MatMul>()) || !node.is_used()) return;
  const Node* x = dequantizer_of(node.input(0));
  const Node* weights = x != nullptr ? weight_dequantizer(node.input(1)) : nullptr;
  if (weights == nullptr || (conv == nullptr && weights->input(0)->type().rank() != 2)) return;
  Builder builder(graph, node);
  Value* weight_points = uniform_value(weights->input(2)) == 0 ? nullptr : weights->input(2);
  Value* sums = builder.add(conv != nullptr ? dfp::Op(dfp::IntegerConv{*conv}) : dfp::Op(dfp::IntegerMatMul{}),
                            {x->input(0), weights->input(0), x->input(2), weight_points});
  Value* scale = product_of_scales(builder, x->input(1), weights->input(1));
  Value* y = builder.times(builder.cast(sums, ElementType::kFloat32), scale);
  replace(node, node.input(2) != nullptr ? builder.plus(y, node.input(2)) : y);
}

}  // namespace

void use_integer_products(Graph& graph) {
  ir::walk(graph.body(), [&](Node& node) { use_integers_in(graph, node); });
}

}  // namespace mxflow::passes
