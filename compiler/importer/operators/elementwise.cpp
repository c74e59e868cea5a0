// Importing element-wise arithmetic and conversion.
#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "compiler/importer/data_type.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/number_kinds.h"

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
  const auto [a, b] = paired_inputs(node);
  node.set_output(node.binary(kFunction, a, b));
}

// Whether `type` holds every value that x may have.
bool converts_exactly(const Value* x, ElementType type) {
  if (x->type().element == type) return true;
  if (x->constant() == nullptr) return false;
  const std::vector<double> values = dfp::to_doubles(x->constant()->view());
  return std::ranges::all_of(values, [](double value) { return std::abs(value) < 0x1p53; }) &&
         holds_exactly(type, values);
}

// The type in which a power is computed. Integers wrap around alike whether they have a sign or not.
ElementType power_type(const Value* base, const Value* exponent) {
  if (converts_exactly(exponent, base->type().element)) return base->type().element;
  if (dfp::is_float(base->type().element) || dfp::is_float(exponent->type().element)) return ElementType::kFloat64;
  return dfp::is_signed_integer(exponent->type().element) ? ElementType::kInt64 : ElementType::kUint64;
}

void import_pow(NodeContext& node) {
  const auto [base, exponent] = paired_inputs(node);
  const ElementType type = power_type(as_number(base), as_number(exponent));
  Value* converted = node.cast(base, type);
  set_narrowed_output(node, node.binary(BinaryFunction::kPower, converted, node.cast(exponent, type)));
}

void import_mod(NodeContext& node) {
  const auto [a, b] = paired_inputs(node);
  const bool truncates = node.flag("fmod");
  if (!truncates && dfp::is_float(a->type().element)) invalid("floating-point inputs need fmod=1");
  node.set_output(node.binary(truncates ? BinaryFunction::kRemainder : BinaryFunction::kModulo, a, b));
}

// Combines all the inputs, from left to right. They broadcast from opset 8 on.
Value* combine_inputs(NodeContext& node, BinaryFunction function) {
  Value* result = nullptr;
  for (Value* input : node.all_inputs()) {
    require_same_element(node.input(0), as_number(input));
    if (result != nullptr && node.opset() < 8) std::tie(result, input) = without_broadcasting(node, result, input);
    result = result == nullptr ? input : node.binary(function, result, input);
  }
  return result;
}

template <BinaryFunction kFunction>
void import_variadic(NodeContext& node) {
  node.set_output(combine_inputs(node, kFunction));
}

void import_mean(NodeContext& node) {
  Value* sum = widen(node, as_float(combine_inputs(node, BinaryFunction::kAdd)));
  set_narrowed_output(node, node.over(sum, node.like(sum, static_cast<double>(node.input_count()))));
}

void import_abs(NodeContext& node) { node.set_output(magnitude(node, node.input(0))); }

void import_neg(NodeContext& node) {
  Value* x = node.input(0);
  node.set_output(dfp::is_float(x->type().element) ? node.unary(UnaryFunction::kNegate, x)
                                                   : node.minus(node.like(x, 0), x));
}

void import_sign(NodeContext& node) {
  Value* x = node.input(0);
  if (dfp::is_float(x->type().element)) return node.set_output(node.unary(UnaryFunction::kSign, x));
  if (dfp::is_signed_integer(x->type().element)) x = node.binary(BinaryFunction::kMaximum, x, node.like(x, -1));
  node.set_output(node.binary(BinaryFunction::kMinimum, x, node.like(x, 1)));
}

void import_reciprocal(NodeContext& node) {
  Value* x = as_float(node.input(0));
  node.set_output(node.over(node.like(x, 1), x));
}

// It takes integers before opset 13.
void import_erf(NodeContext& node) {
  Value* x = node.input(0);
  if (node.opset() < 13 && dfp::is_integer(x->type().element)) x = widen_to_float(node, x);
  set_narrowed_output(node, node.unary(UnaryFunction::kErf, x));
}

Value* clamp(NodeContext& node, Value* x, float low, float high) {
  return node.unary(UnaryFunction::kClamp, x, low, high);
}

// The type's largest finite value. Conversion to an integer type saturates, so the largest double serves them all.
double largest_value(ElementType type) {
  return type == ElementType::kFloat32 ? kLargestFloat : std::numeric_limits<double>::max();
}

// A bound of Clip, as a scalar. Exporters write lists of one element too, which must not add an axis to the result.
Value* given_bound(NodeContext& node, Value* bound) {
  const ElementType type = node.input(0)->type().element;
  if (bound->type().element != type || (bound->type().is_static() && bound->type().element_count() != 1)) {
    invalid("a bound must be one {}, not {}", name_of(type), to_string(bound->type()));
  }
  if (bound->type().has_rank() && bound->type().rank() == 0) return bound;
  if (bound->constant() != nullptr) return node.constant(Tensor(TensorView{type, {}, bound->constant()->view().data}));
  return node.reshape(bound, {});
}

Value* clip_bound(NodeContext& node, size_t index, const Value* x, double sign) {
  Value* bound = node.optional_input(index);
  return bound != nullptr ? widen(node, given_bound(node, bound))
                          : node.like(x, sign * largest_value(x->type().element));
}

std::optional<float> float_constant(const Value* scalar) {
  if (scalar->constant() == nullptr || scalar->type().element != ElementType::kFloat32) return std::nullopt;
  const float value = scalar->constant()->elements<float>()[0];
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

// A missing bound is the end of the type's finite range, so infinities are clipped even then.
void import_clip(NodeContext& node) {
  Value* x = widen(node, node.input(0));
  if (node.opset() < 11) {
    set_narrowed_output(node, clamp(node, x, node.real("min", -kLargestFloat), node.real("max", kLargestFloat)));
    return;
  }
  Value* low = clip_bound(node, 1, x, -1);
  Value* high = clip_bound(node, 2, x, 1);
  if (float_constant(low) && float_constant(high)) {
    set_narrowed_output(node, clamp(node, x, *float_constant(low), *float_constant(high)));
  } else {
    set_narrowed_output(node,
                        node.binary(BinaryFunction::kMinimum, node.binary(BinaryFunction::kMaximum, x, low), high));
  }
}

}  // namespace

OnnxOperators elementwise_operators() {
  return {
      {"Abs", import_abs},
      {"Acos", import_unary<UnaryFunction::kAcos>, 7},
      {"Acosh", import_unary<UnaryFunction::kAcosh>, 9},
      {"Add", import_binary<BinaryFunction::kAdd>},
      {"Asin", import_unary<UnaryFunction::kAsin>, 7},
      {"Asinh", import_unary<UnaryFunction::kAsinh>, 9},
      {"Atan", import_unary<UnaryFunction::kAtan>, 7},
      {"Atanh", import_unary<UnaryFunction::kAtanh>, 9},
      {"Ceil", import_unary<UnaryFunction::kCeil>},
      {"Clip", import_clip},
      {"Cos", import_unary<UnaryFunction::kCos>, 7},
      {"Cosh", import_unary<UnaryFunction::kCosh>, 9},
      {"Div", import_binary<BinaryFunction::kDivide>},
      {"Erf", import_erf, 9},
      {"Exp", import_unary<UnaryFunction::kExp>},
      {"Floor", import_unary<UnaryFunction::kFloor>},
      {"Log", import_unary<UnaryFunction::kLog>},
      {"Max", import_variadic<BinaryFunction::kMaximum>},
      {"Mean", import_mean},
      {"Min", import_variadic<BinaryFunction::kMinimum>},
      {"Mod", import_mod, 10},
      {"Mul", import_binary<BinaryFunction::kMultiply>},
      {"Neg", import_neg},
      {"Pow", import_pow},
      {"Reciprocal", import_reciprocal},
      {"Round", import_unary<UnaryFunction::kRound>, 11},
      {"Sign", import_sign, 9},
      {"Sin", import_unary<UnaryFunction::kSin>, 7},
      {"Sinh", import_unary<UnaryFunction::kSinh>, 9},
      {"Sqrt", import_unary<UnaryFunction::kSqrt>},
      {"Sub", import_binary<BinaryFunction::kSubtract>},
      {"Sum", import_variadic<BinaryFunction::kAdd>},
      {"Tan", import_unary<UnaryFunction::kTan>, 7},
      {"Tanh", import_unary<UnaryFunction::kTanh>},
  };
}

}  // namespace mxflow::importer
