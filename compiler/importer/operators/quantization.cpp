// Importing the conversions between floats and quantised integers.
#include "compiler/importer/operators/quantization.h"

#include "compiler/importer/data_type.h"
#include "compiler/importer/operators/checks.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::importer {
namespace {

// ONNX Runtime's own forms of the two operators have the attributes of this opset.
constexpr int64_t kFirstWithAxis = 13;

// Where one scale serves all, the result is the default, so that equal conversions are spelt alike.
dfp::Granularity read_granularity(NodeContext& node, int64_t opset, const Value* scale) {
  const dfp::Granularity granularity{.axis = opset >= kFirstWithAxis ? node.integer("axis", 1) : 0,
                                     .block_size = opset >= 21 ? node.integer("block_size", 0) : 0};
  return dfp::is_per_tensor(scale->type()) && granularity.block_size >= 0 ? dfp::Granularity() : granularity;
}

Value* read_scale(NodeContext& node, int64_t opset) {
  return opset >= kFirstWithAxis ? node.input(1) : as_scalar(node, node.input(1), "the scale");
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

void quantize(NodeContext& node, int64_t opset) {
  Value* x = node.input(0);
  Value* scale = read_scale(node, opset);
  const bool has_narrow_zero_point = node.accept_four_bits(2);
  Value* zero_point = node.optional_input(2);
  if (opset >= 19) node.flag("saturate");  // It concerns only 8-bit floats.
  const int64_t named = opset >= 21 ? node.integer("output_dtype", 0) : 0;
  const std::optional<ElementType> holder = four_bit_holder(named);
  if (named != 0 && zero_point != nullptr && holder.has_value() != has_narrow_zero_point) {
    invalid("the zero point must have the type that output_dtype names");
  }
  const ElementType implied = zero_point != nullptr ? zero_point->type().element : ElementType::kUint8;
  const dfp::Quantize op{.to = holder       ? *holder
                               : named != 0 ? element_type(named)
                                            : implied,
                         .granularity = read_granularity(node, opset, scale)};
  const ElementType type = division_type(node, opset, scale->type().element);
  Value* y = node.add(op, {node.cast(x, type), node.cast(scale, type), zero_point});
  if (!holder && !has_narrow_zero_point) return node.set_output(y);
  const int lowest = op.to == ElementType::kInt8 ? -8 : 0;
  y = node.binary(dfp::BinaryFunction::kMaximum, y, node.like(y, lowest));
  node.set_item(
      0, {.tensor = node.binary(dfp::BinaryFunction::kMinimum, y, node.like(y, lowest + 15)), .is_four_bit = true});
}

void dequantize(NodeContext& node, int64_t opset) {
  node.accept_four_bits(0);
  node.accept_four_bits(2);
  Value* scale = read_scale(node, opset);
  const ElementType given = scale->type().element;
  const ElementType type = opset >= 23 ? read_type(node, "output_dtype").value_or(given) : given;
  if (!dfp::is_float(type)) invalid("the output must have a floating type, not {}", name_of(type));
  const dfp::Dequantize op{read_granularity(node, opset, scale)};
  // A scale may be too small for the output's type.
  if (type != given) scale = node.cast(scale, ElementType::kFloat32);
  node.set_output(node.cast(node.add(op, {node.input(0), scale, node.optional_input(2)}), type));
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
  Value* zero = node.like(x, 0);
  Value* flat = node.reshape(x, {-1});
  Value* low = node.binary(dfp::BinaryFunction::kMinimum, node.reduce(dfp::ReduceFunction::kMinimum, flat, {0}), zero);
  Value* high = node.binary(dfp::BinaryFunction::kMaximum, node.reduce(dfp::ReduceFunction::kMaximum, flat, {0}), zero);
  Value* step = node.over(node.minus(high, low), node.like(x, std::numeric_limits<uint8_t>::max()));
  Value* scale = node.select(node.equal(high, low), node.like(x, 1), step);
  Value* zero_point = node.add(dfp::Quantize{}, {node.minus(zero, low), scale});
  return {node.add(dfp::Quantize{}, {x, scale, zero_point}), scale, zero_point};
}

OnnxOperators quantization_operators() {
  return {
      {"DequantizeLinear", [](NodeContext& node) { dequantize(node, node.opset()); }, 10},
      {"DynamicQuantizeLinear", import_dynamic_quantize_linear, 11},
      {"QuantizeLinear", [](NodeContext& node) { quantize(node, node.opset()); }, 10},
      {"com.microsoft.DequantizeLinear", [](NodeContext& node) { dequantize(node, kFirstWithAxis); }},
      {"com.microsoft.MatMulNBits", import_matmul_nbits, 1,
       "`g_idx`, prepacked or empty weights, and bits other than 2, 4 or 8"},
      {"com.microsoft.QuantizeLinear", [](NodeContext& node) { quantize(node, kFirstWithAxis); }},
  };
}

}  // namespace mxflow::importer
