// Importing the convolutions and matrix products of 8-bit integers. Their sums are exact, in int32, but for
// scaled products of batches or with a zero point for each row.
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/convolution.h"
#include "compiler/importer/operators/linear.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/quantization.h"
#include "compiler/importer/operators/window.h"
#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::importer {
namespace {

// These three give a scale or a zero point the shape in which it broadcasts. Null stays null.

Value* per_channel(NodeContext& node, Value* parameter) {
  if (parameter == nullptr) return nullptr;
  if (dfp::is_per_tensor(parameter->type())) return as_scalar(node, parameter, "a parameter");
  if (NodeContext::rank_of(parameter) > 1) {
    invalid("a scale or zero point must be one element or a list, not {}", to_string(parameter->type()));
  }
  return parameter;
}

Value* per_row(NodeContext& node, Value* parameter) {
  if (parameter == nullptr || dfp::is_per_tensor(parameter->type())) return per_channel(node, parameter);
  if (NodeContext::rank_of(parameter) == 1) return node.unsqueeze(parameter, {1});
  return node.reshape_to(parameter, {node.shape(parameter, 0, -1), node.ints({1})});
}

Value* per_column(NodeContext& node, Value* parameter) {
  if (parameter == nullptr || NodeContext::rank_of(parameter) < 2) return per_channel(node, parameter);
  return node.reshape_to(parameter, {node.shape(parameter, 0, -2), node.ints({1}), node.size(parameter, -1)});
}

// x less its zero point, which may be null.
Value* centered(NodeContext& node, Value* x, Value* zero_point, ElementType wide) {
  const ElementType type = x->type().element;
  if (!dfp::is_byte(type)) {
    invalid("needs int8 or uint8 inputs, not {}", to_string(x->type()));
  }
  x = node.cast(x, wide);
  if (zero_point == nullptr) return x;
  if (zero_point->type().element != type) {
    invalid("a zero point must be {} like its input, not {}", name_of(type), name_of(zero_point->type().element));
  }
  return node.minus(x, broadcast_onto(node, node.cast(zero_point, wide), x));
}

Value* as_float32(NodeContext& node, Value* scale) { return node.cast(as_float(scale), ElementType::kFloat32); }

// The sums, which have a float32 scale, as floats.
Value* rescale(NodeContext& node, Value* sums, Value* scale) {
  return node.times(node.cast(sums, ElementType::kFloat32), broadcast_onto(node, scale, sums));
}

// The same as integers of another scale. One multiplier does both, so that the sums are rounded as in other runtimes.
Value* requantize(NodeContext& node, Value* sums, Value* scale, Value* y_scale, Value* y_zero_point) {
  Value* y = rescale(node, sums, node.over(scale, as_float32(node, as_scalar(node, y_scale, "the output's scale"))));
  const dfp::Quantize op{.to = y_zero_point != nullptr ? y_zero_point->type().element : ElementType::kUint8};
  return node.add(op, {y, node.like(y, 1), y_zero_point});
}

// x is channels-last, and the weights are in ONNX's layout.
Value* integer_conv(NodeContext& node, const Quantized& x, const Quantized& weights, Value* bias,
                    int64_t spatial_axes) {
  Value* zero_point = x.zero_point != nullptr ? as_scalar(node, x.zero_point, "the input's zero point") : nullptr;
  Value* kernel = to_core_weights(node, weights.values, spatial_axes);
  return node.add(dfp::IntegerConv{read_conv(node)},
                  {x.values, kernel, zero_point, per_channel(node, weights.zero_point), bias});
}

void import_conv_integer(NodeContext& node) {
  const int64_t spatial_axes = read_spatial_axes(node, node.input(0), node.input(1));
  const Quantized x{to_channels_last(node, node.input(0), spatial_axes), nullptr, node.optional_input(2)};
  Value* y = integer_conv(node, x, {node.input(1), nullptr, node.optional_input(3)}, nullptr, spatial_axes);
  node.set_output(to_channels_first(node, y, spatial_axes));
}

Quantized read_quantized(NodeContext& node, size_t first) {
  return {node.input(first), node.input(first + 1), node.optional_input(first + 2)};
}

void qlinear_conv(NodeContext& node, bool channels_last) {
  Quantized x = read_quantized(node, 0);
  const Quantized weights = read_quantized(node, 3);
  const int64_t spatial_axes = read_spatial_axes(node, x.values, weights.values);
  if (!channels_last) x.values = to_channels_last(node, x.values, spatial_axes);
  Value* sums = integer_conv(node, x, weights, node.optional_input(8), spatial_axes);
  Value* scale = node.times(as_scalar(node, x.scale, "the input's scale"), per_channel(node, weights.scale));
  Value* y = requantize(node, sums, as_float32(node, scale), node.input(6), node.input(7));
  node.set_output(channels_last ? y : to_channels_first(node, y, spatial_axes));
}

// The product of two quantised matrices. A vector counts as a matrix of one row or column until `finish`.
class IntegerMatMul {
 public:
  // The bias, which may be null, is int32.
  IntegerMatMul(NodeContext& node, Quantized a, Quantized b, Value* bias = nullptr) : node_(node) {
    if (is_vector(a.values)) {
      a.values = node.unsqueeze(a.values, {0});
      added_axes_.push_back(-2);
    }
    if (is_vector(b.values)) {
      b.values = node.unsqueeze(b.values, {1});
      added_axes_.push_back(-1);
    }
    sums_ = multiply(a, b, bias);
    if (a.scale == nullptr) return;
    Value* rows = as_float32(node, per_row(node, a.scale));
    scale_ = node.times(rows, as_float32(node, per_column(node, b.scale)));
  }

  Value* sums() const { return sums_; }
  Value* scale() const { return scale_; }
  void finish(Value* y) const { node_.set_output(added_axes_.empty() ? y : node_.squeeze(y, added_axes_)); }

  // The bias may be null.
  void finish_as_floats(Value* bias, ElementType type) const {
    Value* y = rescale(node_, sums_, scale_);
    if (bias != nullptr) y = node_.plus(y, broadcast_onto(node_, node_.cast(bias, ElementType::kFloat32), y));
    finish(node_.cast(y, type));
  }

 private:
  static bool has_rank(const Value* x, int64_t rank) { return x->type().has_rank() && x->type().rank() == rank; }
  static bool is_vector(const Value* x) { return has_rank(x, 1); }

  Value* multiply(const Quantized& a, const Quantized& b, Value* bias) const {
    Value* row_points = per_row(node_, a.zero_point);
    Value* column_points = per_column(node_, b.zero_point);
    Value* sums = nullptr;
    if (has_rank(b.values, 2) && (row_points == nullptr || has_rank(row_points, 0)) &&
        (column_points == nullptr || column_points->type().rank() < 2)) {
      const bool takes_bias = bias != nullptr && is_vector(bias) && same(bias->type().dim(0), b.values->type().dim(1));
      sums =
          node_.add(dfp::IntegerMatMul{}, {a.values, b.values, row_points, column_points, takes_bias ? bias : nullptr});
      if (takes_bias) return sums;
    } else {
      // Sums that will be scaled need not be exact, and only floats have a fast kernel here.
      const ElementType wide = a.scale != nullptr && bias == nullptr ? ElementType::kFloat32 : ElementType::kInt32;
      Value* left = centered(node_, a.values, row_points, wide);
      sums = node_.matmul(left, centered(node_, b.values, column_points, wide));
    }
    return bias != nullptr ? node_.plus(sums, broadcast_onto(node_, bias, sums)) : sums;
  }

  NodeContext& node_;
  Ints added_axes_;
  Value* sums_;
  Value* scale_ = nullptr;
};

void import_matmul_integer(NodeContext& node) {
  const IntegerMatMul product(node, {node.input(0), nullptr, node.optional_input(2)},
                              {node.input(1), nullptr, node.optional_input(3)});
  product.finish(product.sums());
}

void import_qlinear_matmul(NodeContext& node) {
  const IntegerMatMul product(node, read_quantized(node, 0), read_quantized(node, 3));
  product.finish(requantize(node, product.sums(), product.scale(), node.input(6), node.input(7)));
}

void import_matmul_integer_to_float(NodeContext& node) {
  const IntegerMatMul product(node, {node.input(0), node.input(2), node.optional_input(4)},
                              {node.input(1), node.input(3), node.optional_input(5)});
  product.finish_as_floats(node.optional_input(6), node.input(2)->type().element);
}

void import_dynamic_quantize_matmul(NodeContext& node) {
  const IntegerMatMul product(node, quantize_dynamically(node, node.input(0)), read_quantized(node, 1));
  product.finish_as_floats(node.optional_input(4), ElementType::kFloat32);
}

void import_qgemm(NodeContext& node) {
  Quantized a = read_quantized(node, 0);
  Quantized b = read_quantized(node, 3);
  a.values = gemm_matrix(node, 0, "transA");
  b.values = gemm_matrix(node, 3, "transB");
  a.scale = node.times(a.scale, node.like(a.scale, node.real("alpha", 1)));
  const IntegerMatMul product(node, a, b, node.optional_input(6));
  Value* sums = product.sums();
  Value* y_scale = node.optional_input(7);
  Value* y_zero_point = node.optional_input(8);
  if (y_scale == nullptr && y_zero_point != nullptr) invalid("the output has a zero point but no scale");
  product.finish(y_scale != nullptr ? requantize(node, sums, product.scale(), y_scale, y_zero_point)
                                    : rescale(node, sums, product.scale()));
}

}  // namespace

Value* real_product(NodeContext& node, const Quantized& a, const Quantized& b) {
  const IntegerMatMul product(node, a, b);
  return rescale(node, product.sums(), product.scale());
}

OnnxOperators integer_product_operators() {
  constexpr std::string_view kLimits = "A scale or zero point of open rank";
  return {
      {"ConvInteger", import_conv_integer, 10, kLimits},
      {"MatMulInteger", import_matmul_integer, 10, kLimits},
      {"QLinearConv", [](NodeContext& node) { qlinear_conv(node, false); }, 10, kLimits},
      {"QLinearMatMul", import_qlinear_matmul, 10, kLimits},
      {"com.microsoft.DynamicQuantizeMatMul", import_dynamic_quantize_matmul, 1, kLimits},
      {"com.microsoft.MatMulIntegerToFloat", import_matmul_integer_to_float, 1, kLimits},
      {"com.microsoft.QGemm", import_qgemm, 1, kLimits},
      {"com.microsoft.QLinearConv", [](NodeContext& node) { qlinear_conv(node, node.flag("channels_last")); }, 1,
       kLimits},
  };
}

}  // namespace mxflow::importer
