// Importing matrix products.
#include "dfp-format/ops/linear.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {
namespace {

void import_matmul(NodeContext& node) { node.set_output(node.add(dfp::MatMul{}, {node.input(0), node.input(1)})); }

Value* gemm_matrix(NodeContext& node, size_t index, std::string_view transposed) {
  Value* matrix = node.input(index);
  if (matrix->type().has_rank() && matrix->type().rank() != 2) {
    invalid("input {} must be a matrix, not {}", index, to_string(matrix->type()));
  }
  return node.flag(transposed) ? node.transpose(matrix, {1, 0}) : matrix;
}

bool holds_exactly(ElementType type, double value) {
  return dfp::to_doubles(dfp::tensor_from_doubles(type, {}, {&value, 1}).view())[0] == value;
}

// The type to compute in. An integer may not hold the factors, and a 16-bit float may overflow before they apply.
ElementType gemm_type(ElementType type, float alpha, float beta) {
  if (dfp::is_float(type)) return dfp::size_of(type) == 2 && (alpha != 1 || beta != 1) ? ElementType::kFloat32 : type;
  return holds_exactly(type, alpha) && holds_exactly(type, beta) ? type : ElementType::kFloat64;
}

Value* scaled(NodeContext& node, Value* x, float factor) {
  return factor == 1 ? x : node.binary(dfp::BinaryFunction::kMultiply, x, node.scalar(x->type().element, factor));
}

void import_gemm(NodeContext& node) {
  Value* a = gemm_matrix(node, 0, "transA");
  Value* b = gemm_matrix(node, 1, "transB");
  Value* c = node.opset() >= 11 ? node.optional_input(2) : node.input(2);
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  const ElementType given = a->type().element;
  for (const Value* other : {b, c}) {
    if (other == nullptr || other->type().element == given) continue;
    invalid("inputs must have one element type, not {} and {}", name_of(given), name_of(other->type().element));
  }

  const ElementType type = gemm_type(given, alpha, beta);
  Value* y = scaled(node, node.add(dfp::MatMul{}, {node.cast(a, type), node.cast(b, type)}), alpha);
  // As in BLAS, a beta of 0 leaves C unread, so its NaNs do not spread.
  if (c != nullptr && beta != 0) {
    const dfp::TensorType product = y->type();
    y = node.binary(dfp::BinaryFunction::kAdd, y, scaled(node, node.cast(c, type), beta));
    if (!compatible(y->type(), product)) {
      invalid("C is {}, which does not broadcast to the product's {}", to_string(c->type()), to_string(product));
    }
  }
  node.set_output(node.cast(y, given));
}

}  // namespace

OnnxOperators linear_operators() {
  return {
      {"Gemm", import_gemm},
      {"MatMul", import_matmul},
  };
}

}  // namespace mxflow::importer
