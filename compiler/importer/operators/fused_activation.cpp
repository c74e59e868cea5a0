// The activations that ONNX Runtime's optimiser folds into FusedConv and FusedGemm. The plain operators use them too.
#include "compiler/importer/operators/fused_activation.h"

#include "compiler/importer/operators/number_kinds.h"

namespace mxflow::importer {
namespace {

using dfp::UnaryFunction;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Null unless the activation is one core function.
Value* simple_activation(NodeContext& node, Value* x, const FusedActivation& given) {
  struct Entry {
    std::string_view name;
    dfp::UnaryFunction function;
    float alpha = 0;
    float beta = 0;
  };
  constexpr std::array kEntries{
      Entry{"Clip", UnaryFunction::kClamp, -kInfinity, kInfinity},
      Entry{"Elu", UnaryFunction::kElu, 1},
      Entry{"HardSigmoid", UnaryFunction::kHardSigmoid, 0.2F, 0.5F},
      Entry{"HardSwish", UnaryFunction::kHardSwish},
      Entry{"LeakyRelu", UnaryFunction::kLeakyRelu, 0.01F},
      Entry{"Sigmoid", UnaryFunction::kSigmoid},
      Entry{"Softplus", UnaryFunction::kSoftplus},
      Entry{"Tanh", UnaryFunction::kTanh},
  };
  if (given.name == "Relu") return node.unary(UnaryFunction::kClamp, x, 0, kInfinity);
  for (const Entry& entry : kEntries) {
    if (entry.name != given.name) continue;
    return node.unary(entry.function, x, given.alpha.value_or(entry.alpha), given.beta.value_or(entry.beta));
  }
  return nullptr;
}

Value* composite_activation(NodeContext& node, Value* x, const FusedActivation& given) {
  if (given.name == "Selu") {
    Value* elu = node.unary(UnaryFunction::kElu, x, given.alpha.value_or(1.6732632F));
    return node.times(elu, node.like(x, given.gamma.value_or(1.050701F)));
  }
  if (given.name == "Softsign") return node.over(x, node.plus(node.unary(UnaryFunction::kAbs, x), node.like(x, 1)));
  Value* alpha = node.like(x, given.alpha.value_or(1));
  if (given.name == "ThresholdedRelu") return node.select(node.less(alpha, x), x, node.like(x, 0));
  if (given.name != "ScaledTanh" && given.name != "ParametricSoftplus") {
    unsupported("the activation {} is not supported", quote(given.name));
  }
  Value* scaled = node.times(x, node.like(x, given.beta.value_or(1)));
  return node.times(node.unary(given.name == "ScaledTanh" ? UnaryFunction::kTanh : UnaryFunction::kSoftplus, scaled),
                    alpha);
}

}  // namespace

Value* activate(NodeContext& node, Value* x, const FusedActivation& activation) {
  if (activation.name.empty()) return x;
  if (Value* y = simple_activation(node, x, activation)) return y;
  return node.cast(composite_activation(node, widen(node, as_float(x)), activation), x->type().element);
}

}  // namespace mxflow::importer
