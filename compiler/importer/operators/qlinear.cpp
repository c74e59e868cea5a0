// Importing ONNX Runtime's quantised operators that are a float operator between conversions.
#include "compiler/importer/operators/activation.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/pooling.h"
#include "compiler/importer/operators/quantization.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::importer {
namespace {

// The floats that an input stands for. Its scale and zero point follow it.
Value* real_input(NodeContext& node, size_t index) {
  Value* scale = as_scalar(node, node.input(index + 1), "a scale");
  return node.add(dfp::Dequantize{}, {node.input(index), scale, node.optional_input(index + 2)});
}

// Quantises y to the type of the input `like`, with the scale at input `scale` and the zero point after it.
void set_quantized(NodeContext& node, Value* y, size_t scale, size_t like = 0) {
  const dfp::Quantize op{.to = node.input(like)->type().element};
  node.set_output(node.add(op, {y, as_scalar(node, node.input(scale), "a scale"), node.optional_input(scale + 1)}));
}

template <dfp::BinaryFunction kFunction>
void import_qlinear_binary(NodeContext& node) {
  Value* a = real_input(node, 0);
  set_quantized(node, node.binary(kFunction, a, real_input(node, 3)), 6);
}

void import_sigmoid(NodeContext& node) {
  set_quantized(node, node.unary(dfp::UnaryFunction::kSigmoid, real_input(node, 0)), 3);
}

void import_qlinear_leaky_relu(NodeContext& node) {
  set_quantized(node, node.unary(dfp::UnaryFunction::kLeakyRelu, real_input(node, 0), node.real("alpha", 0.01F)), 3);
}

void import_qlinear_softmax(NodeContext& node) {
  Value* x = real_input(node, 0);
  const dfp::Softmax op{node.integer("axis", -1)};
  set_quantized(node, softmax_in_opset(node, x, op, node.require<int64_t>("opset")), 3);
}

void import_qlinear_average_pool(NodeContext& node) {
  set_quantized(node, average_pool(node, real_input(node, 0), /*opset=*/10, node.flag("channels_last")), 3);
}

void import_global_average_pool(NodeContext& node) {
  Value* x = real_input(node, 0);
  Value* axes = node.axes_from(x, 2);
  if (node.flag("channels_last")) axes = node.minus(axes, node.index(1));
  set_quantized(node, node.add(dfp::Reduce{.keep_dims = true}, {x, axes}), 3);
}

void import_reduce_mean(NodeContext& node) {
  const dfp::Reduce mean{.keep_dims = node.flag("keepdims", true), .all_if_empty = true};
  set_quantized(node, node.add(mean, {real_input(node, 0), node.ints(node.list("axes"))}), 3);
}

void import_qlinear_concat(NodeContext& node) {
  ir::Values parts{real_input(node, 2)};
  for (size_t index = 5; index < node.input_count(); index += 3) parts.push_back(real_input(node, index));
  set_quantized(node, node.concat(parts, node.require<int64_t>("axis")), 0, /*like=*/2);
}

void import_qlinear_where(NodeContext& node) {
  Value* a = real_input(node, 1);
  set_quantized(node, node.select(node.input(0), a, real_input(node, 4)), 7, /*like=*/1);
}

}  // namespace

OnnxOperators qlinear_operators() {
  return {
      {"com.microsoft.QLinearAdd", import_qlinear_binary<dfp::BinaryFunction::kAdd>},
      {"com.microsoft.QLinearAveragePool", import_qlinear_average_pool},
      {"com.microsoft.QLinearConcat", import_qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", import_global_average_pool},
      {"com.microsoft.QLinearLeakyRelu", import_qlinear_leaky_relu},
      {"com.microsoft.QLinearMul", import_qlinear_binary<dfp::BinaryFunction::kMultiply>},
      {"com.microsoft.QLinearReduceMean", import_reduce_mean},
      {"com.microsoft.QLinearSigmoid", import_sigmoid},
      {"com.microsoft.QLinearSoftmax", import_qlinear_softmax},
      {"com.microsoft.QLinearWhere", import_qlinear_where},
  };
}

}  // namespace mxflow::importer
