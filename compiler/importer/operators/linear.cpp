// Importing matrix products, distances and the determinant.
#include "compiler/importer/operators/linear.h"

#include <algorithm>

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/fused_activation.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/linear.h"

namespace mxflow::importer {
namespace {

void import_matmul(NodeContext& node) { node.set_output(node.matmul(node.input(0), node.input(1))); }

// The type to compute in. An integer may not hold the factors, and a 16-bit float may overflow before they apply.
ElementType gemm_type(ElementType type, float alpha, float beta) {
  if (dfp::is_float(type)) return dfp::size_of(type) == 2 && (alpha != 1 || beta != 1) ? ElementType::kFloat32 : type;
  return holds_exactly(type, {alpha, beta}) ? type : ElementType::kFloat64;
}

Value* scaled(NodeContext& node, Value* x, float factor) {
  return factor == 1 ? x : node.binary(dfp::BinaryFunction::kMultiply, x, node.scalar(x->type().element, factor));
}

Value* gemm(NodeContext& node, Value* c, bool broadcasts) {
  Value* a = gemm_matrix(node, 0, "transA");
  Value* b = gemm_matrix(node, 1, "transB");
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  require_same_element(a, b);
  if (c != nullptr) require_same_element(a, c);

  const ElementType type = gemm_type(a->type().element, alpha, beta);
  Value* y = scaled(node, node.matmul(node.cast(a, type), node.cast(b, type)), alpha);
  // As in BLAS, a beta of 0 leaves C unread, so its NaNs do not spread.
  if (c != nullptr && beta != 0) {
    c = broadcasts ? broadcast_onto(node, c, y) : with_shape_of(node, c, y, "C");
    y = node.plus(y, scaled(node, node.cast(c, type), beta));
  }
  return node.cast(y, a->type().element);
}

void import_gemm(NodeContext& node) {
  Value* c = node.opset() >= 11 ? node.optional_input(2) : node.input(2);
  node.set_output(gemm(node, c, /*broadcasts=*/node.opset() >= 7 || node.integer("broadcast", 0) != 0));
}

void import_fused_gemm(NodeContext& node) {
  const FusedActivation activation{.name = node.find<std::string>("activation").value_or(""),
                                   .alpha = node.find<float>("activation_alpha"),
                                   .beta = node.find<float>("activation_beta"),
                                   .gamma = node.find<float>("activation_gamma")};
  node.set_output(activate(node, gemm(node, node.optional_input(2), /*broadcasts=*/true), activation));
}

// `batch_flag` moves the first axis behind the other batch axes. Then `matrix_flag` swaps the last two.
Value* fused_matmul_operand(NodeContext& node, size_t index, std::string_view batch_flag,
                            std::string_view matrix_flag) {
  Value* x = node.input(index);
  const bool rotates = node.flag(batch_flag);
  const bool swaps = node.flag(matrix_flag);
  if (!rotates && !swaps) return x;
  Ints order = dfp::first_axes(NodeContext::rank_of(x));
  if (rotates && order.size() < 3) invalid("{} needs an input of rank 3 or more, not {}", batch_flag, order.size());
  if (order.size() < 2) return x;
  if (rotates) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (swaps) std::reverse(order.end() - 2, order.end());
  return node.transpose(x, std::move(order));
}

void import_fused_matmul(NodeContext& node) {
  Value* a = fused_matmul_operand(node, 0, "transBatchA", "transA");
  Value* b = fused_matmul_operand(node, 1, "transBatchB", "transB");
  require_same_element(a, b);
  const float alpha = node.real("alpha", 1);
  const ElementType type = gemm_type(a->type().element, alpha, 1);
  Value* y = scaled(node, node.matmul(node.cast(a, type), node.cast(b, type)), alpha);
  node.set_output(node.cast(y, a->type().element));
}

void import_matmul_integer16(NodeContext& node) {
  const auto is_unsigned = [&](size_t index) {
    const ElementType type = node.input(index)->type().element;
    if (type != ElementType::kInt16 && type != ElementType::kUint16) {
      invalid("input {} must be int16 or uint16, not {}", index, name_of(type));
    }
    return type == ElementType::kUint16;
  };
  const std::array are_unsigned{is_unsigned(0), is_unsigned(1)};
  const ElementType type = are_unsigned[0] && are_unsigned[1] ? ElementType::kUint32 : ElementType::kInt32;
  Value* a = node.cast(node.input(0), type);
  node.set_output(node.matmul(a, node.cast(node.input(1), type)));
}

// |a - b|^2 = |a|^2 + |b|^2 - 2ab, which rounding may leave a little below 0.
void import_distances(NodeContext& node) {
  const ElementType type = working_type({node.input(0), node.input(1)});
  Value* a = with_rank(node, node.cast(node.input(0), type), 2, "A");
  Value* b = node.transpose(with_rank(node, node.cast(node.input(1), type), 2, "B"), {1, 0});
  const auto squares = [&](Value* x, int64_t axis) {
    return node.reduce(dfp::ReduceFunction::kSum, node.times(x, x), {axis}, /*keep_dims=*/true);
  };
  Value* y = node.plus(scaled(node, node.matmul(a, b), -2), squares(a, 1));
  y = node.binary(dfp::BinaryFunction::kMaximum, node.plus(y, squares(b, 0)), node.like(y, 0));
  const bool is_squared = node.choice("metric", std::array{"sqeuclidean", "euclidean"}) == 0;
  set_narrowed_output(node, is_squared ? y : node.unary(dfp::UnaryFunction::kSqrt, y));
}

void import_det(NodeContext& node) { node.set_output(node.add(dfp::Determinant{}, {node.input(0)})); }

}  // namespace

Value* gemm_matrix(NodeContext& node, size_t index, std::string_view transposed) {
  Value* matrix = node.input(index);
  if (matrix->type().has_rank() && matrix->type().rank() != 2) {
    invalid("input {} must be a matrix, not {}", index, to_string(matrix->type()));
  }
  if (node.flag(transposed)) return node.transpose(matrix, {1, 0});
  return with_rank(node, matrix, 2, "a matrix");
}

OnnxOperators linear_operators() {
  return {
      {"Det", import_det, 11},
      {"Gemm", import_gemm},
      {"MatMul", import_matmul},
      {"com.microsoft.CDist", import_distances},
      {"com.microsoft.FusedGemm", import_fused_gemm},
      {"com.microsoft.FusedMatMul", import_fused_matmul, 1, "Transposing an input of open rank"},
      {"com.microsoft.Inverse", import_inverse},
      {"com.microsoft.MatMulInteger16", import_matmul_integer16},
      {"com.microsoft.TransposeMatMul", import_fused_matmul, 1, "What com.microsoft.FusedMatMul refuses"},
  };
}

}  // namespace mxflow::importer
