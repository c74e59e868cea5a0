// Importing the conversions between floats and quantised integers.
#include "compiler/importer/operators/quantization.h"

#include "compiler/importer/data_type.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/graph/rewriting.h"

namespace mxflow::importer {
namespace {

// ONNX Runtime's own forms of the two operators have the attributes of this opset.
constexpr int64_t kFirstWithAxis = 13;

// Older opsets have no list of scales, but exporters wrote them, for that opset's default axis.
// Where one scale serves all, the result is the default, so that equal conversions are spelt alike.
dfp::Granularity read_granularity(NodeContext& node, int64_t opset, const Value* scale) {
  const dfp::Granularity granularity{.axis = opset >= kFirstWithAxis ? node.integer("axis", 1) : 1,
                                     .block_size = opset >= 21 ? node.integer("block_size", 0) : 0};
  return dfp::is_per_tensor(scale->type()) && granularity.block_size >= 0 ? dfp::Granularity() : granularity;
}

std::optional<ElementType> read_type(NodeContext& node, std::string_view name) {
  const int64_t number = node.integer(name, 0);
  return number != 0 ? std::optional(element_type(number)) : std::nullopt;
}

// Only opset 23 began to prescribe it. Before that, the quotient of half floats keeps all its digits.
ElementType division_type(NodeContext& node, int64_t opset, ElementType scale) {
  const ElementType type = opset >= 23 ? read_type(node, "precision").value_or(scale) : scale;
  if (!dfp::is_float(type)) return ElementType::kFloat64;
  return opset < 23 && dfp::size_of(type) == 2 ? ElementType::kFloat32 : type;
}

// A scale or zero point in the shape in which it broadcasts over x.
Value* spread_over(NodeContext& node, Value* parameter, Value* x, const dfp::Granularity& granularity) {
  if (dfp::is_per_tensor(parameter->type())) return as_scalar(node, parameter, "a parameter");
  const int64_t rank = NodeContext::rank_of(x);
  const int64_t axis = dfp::normalize_axis(granularity.axis, rank);
  const dfp::Fact levels{{ElementType::kInt8, x->type().shape}};
  dfp::Op(dfp::Dequantize{granularity})
      .infer({std::array<const dfp::Fact*, 2>{&levels, &parameter->fact}});  // Checks the shape.
  if (granularity.block_size > 0) {
    Value* positions = node.iota(node.reshape(node.size(x, axis), {}));
    parameter = node.gather(parameter, node.over(positions, node.index(granularity.block_size)), axis);
  } else {
    Ints shape(rank - axis, 1);
    shape[0] = -1;
    parameter = node.reshape(parameter, shape);
  }
  return broadcast_onto(node, parameter, x);
}

// A scale may be a power of two in a byte.
void accept_narrow_scale(NodeContext& node, int64_t opset) {
  if (opset >= 24) node.accept_narrow(1);
}

void quantize(NodeContext& node, int64_t opset) {
  accept_narrow_scale(node, opset);
  Value* x = node.input(0);
  Value* scale = node.input(1);
  std::optional<NarrowType> narrow = node.accept_narrow(2);
  Value* zero_point = node.optional_input(2);
  const bool saturates = opset < 19 || node.flag("saturate", true);
  const int64_t named = opset >= 21 ? node.integer("output_dtype", 0) : 0;
  if (named != 0 && zero_point != nullptr && narrow != narrow_type(named)) {
    invalid("the zero point must have the type that output_dtype names");
  }
  if (named != 0) narrow = narrow_type(named);
  const dfp::Granularity granularity = read_granularity(node, opset, scale);
  const ElementType type = division_type(node, opset, scale->type().element);
  x = node.cast(x, type);
  scale = node.cast(scale, type);
  if (narrow && narrow->is_float()) {
    Value* y = node.cast(node.over(x, spread_over(node, scale, x, granularity)), ElementType::kFloat32);
    if (zero_point != nullptr && ir::uniform_value(zero_point) != 0) {
      y = node.plus(y, spread_over(node, zero_point, y, granularity));
    }
    return node.set_item(0, {.tensor = narrow->convert(node, y, {saturates}), .narrow = narrow});
  }
  const ElementType implied = zero_point != nullptr ? zero_point->type().element : ElementType::kUint8;
  const ElementType to = narrow ? narrow->holder : named != 0 ? element_type(named) : implied;
  Value* y = node.add(dfp::Quantize{.to = to, .granularity = granularity}, {x, scale, zero_point});
  if (narrow) {
    y = node.binary(dfp::BinaryFunction::kMaximum, y, node.like(y, narrow->lowest_level()));
    y = node.binary(dfp::BinaryFunction::kMinimum, y, node.like(y, narrow->highest_level()));
  }
  node.set_item(0, {.tensor = y, .narrow = narrow});
}

void dequantize(NodeContext& node, int64_t opset) {
  const std::optional<NarrowType> narrow = node.accept_narrow(0);
  accept_narrow_scale(node, opset);
  node.accept_narrow(2);
  Value* x = node.input(0);
  Value* scale = node.input(1);
  Value* zero_point = node.optional_input(2);
  const ElementType given = scale->type().element;
  const ElementType type = opset >= 23 ? read_type(node, "output_dtype").value_or(given) : given;
  if (!dfp::is_float(type)) invalid("the output must have a floating type, not {}", name_of(type));
  const dfp::Granularity granularity = read_granularity(node, opset, scale);
  const bool has_floats = narrow && narrow->is_float();
  // A scale may be too small for the output's type.
  if (type != given || has_floats) scale = node.cast(scale, ElementType::kFloat32);
  if (!has_floats)
    return node.set_output(node.cast(node.add(dfp::Dequantize{granularity}, {x, scale, zero_point}), type));
  if (zero_point != nullptr && ir::uniform_value(zero_point) != 0) {
    x = node.minus(x, spread_over(node, zero_point, x, granularity));
  }
  node.set_output(node.cast(node.times(x, spread_over(node, scale, x, granularity)), type));
}

void import_dynamic_quantize_linear(NodeContext& node) {
  const Quantized y = quantize_dynamically(node, node.input(0));
  node.set_output(0, y.values);
  node.set_output(1, y.scale);
  node.set_output(2, y.zero_point);
}

}  // namespace

Quantized quantize_dynamically(NodeContext& node, Value* x) {
  if (x->type().element != ElementType::kFloat32) invalid("needs a float32 input, not {}", to_string(x->type()));
  const ir::Node* range = node.node(dfp::DynamicRange{}, {x});
  Value* scale = range->output(0);
  Value* zero_point = range->output(1);
  return {node.add(dfp::Quantize{}, {x, scale, zero_point}), scale, zero_point};
}

OnnxOperators quantization_operators() {
  return {
      {"DequantizeLinear", [](NodeContext& node) { dequantize(node, node.opset()); }, 10},
      {"DynamicQuantizeLinear", import_dynamic_quantize_linear, 11},
      {"QuantizeLinear", [](NodeContext& node) { quantize(node, node.opset()); }, 10},
      {"com.microsoft.DequantizeLinear", [](NodeContext& node) { dequantize(node, kFirstWithAxis); }},
      {"com.microsoft.QuantizeLinear", [](NodeContext& node) { quantize(node, kFirstWithAxis); }},
  };
}

}  // namespace mxflow::importer
