// Importing the element-wise operators.
#include <cmath>
#include <limits>

#include "compiler/importer/data_type.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {
namespace {

using dfp::BinaryFunction;
using dfp::UnaryFunction;

constexpr float kLargestFloat = std::numeric_limits<float>::max();

template <UnaryFunction kFunction>
void import_unary(NodeContext& node) {
  node.set_output(node.add(dfp::Unary{kFunction}, {node.input(0)}));
}

template <BinaryFunction kFunction>
void import_binary(NodeContext& node) {
  Value* a = node.input(0);
  node.set_output(node.binary(kFunction, a, node.input(1)));
}

Value* clamp(NodeContext& node, Value* x, float low, float high) {
  return node.add(dfp::Unary{.function = UnaryFunction::kClamp, .alpha = low, .beta = high}, {x});
}

void import_relu(NodeContext& node) {
  Value* x = node.input(0);
  const ElementType type = x->type().element;
  node.set_output(dfp::is_float(type) ? clamp(node, x, 0, std::numeric_limits<float>::infinity())
                                      : node.binary(BinaryFunction::kMaximum, x, node.scalar(type, 0)));
}

// The type's largest finite value. Conversion to an integer type saturates, so the largest double serves them all.
double largest_value(ElementType type) {
  if (type == ElementType::kFloat16) return 0x1.ffcp15;
  if (type == ElementType::kBfloat16) return 0x1.fep127;
  return type == ElementType::kFloat32 ? kLargestFloat : std::numeric_limits<double>::max();
}

// A bound of Clip, as a scalar. Exporters write lists of one element too, which must not add an axis to the result.
Value* clip_bound(NodeContext& node, size_t index, double fallback) {
  const ElementType type = node.input(0)->type().element;
  Value* bound = node.optional_input(index);
  if (bound == nullptr) return node.scalar(type, fallback);
  if (bound->type().element != type || (bound->type().is_static() && bound->type().element_count() != 1)) {
    invalid("a bound must be one {}, not {}", name_of(type), to_string(bound->type()));
  }
  if (bound->type().has_rank() && bound->type().rank() == 0) return bound;
  if (bound->constant() != nullptr) return node.constant(Tensor(TensorView{type, {}, bound->constant()->view().data}));
  return node.reshape(bound, {});
}

std::optional<float> float_constant(const Value* scalar) {
  if (scalar->constant() == nullptr || scalar->type().element != ElementType::kFloat32) return std::nullopt;
  const float value = scalar->constant()->elements<float>()[0];
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

// A missing bound is the end of the type's finite range, so infinities are clipped even then.
void import_clip(NodeContext& node) {
  Value* x = node.input(0);
  if (node.opset() < 11) {
    node.set_output(clamp(node, x, node.real("min", -kLargestFloat), node.real("max", kLargestFloat)));
    return;
  }
  Value* low = clip_bound(node, 1, -largest_value(x->type().element));
  Value* high = clip_bound(node, 2, largest_value(x->type().element));
  if (float_constant(low) && float_constant(high)) {
    node.set_output(clamp(node, x, *float_constant(low), *float_constant(high)));
  } else {
    node.set_output(node.binary(BinaryFunction::kMinimum, node.binary(BinaryFunction::kMaximum, x, low), high));
  }
}

void import_cast(NodeContext& node) {
  // These two concern only the 8-bit floats, which `element_type` refuses.
  if (node.opset() >= 19) node.flag("saturate");
  if (node.opset() >= 24) node.choice("round_mode", std::array{"up", "down", "nearest"});
  node.set_output(node.cast(node.input(0), element_type(node.require<int64_t>("to"))));
}

}  // namespace

OnnxOperators elementwise_operators() {
  return {
      {"Add", import_binary<BinaryFunction::kAdd>},
      {"Cast", import_cast},
      {"Clip", import_clip},
      {"Div", import_binary<BinaryFunction::kDivide>},
      {"Exp", import_unary<UnaryFunction::kExp>},
      {"Mul", import_binary<BinaryFunction::kMultiply>},
      {"Relu", import_relu},
      {"Sigmoid", import_unary<UnaryFunction::kSigmoid>},
      {"Sub", import_binary<BinaryFunction::kSubtract>},
  };
}

}  // namespace mxflow::importer
