// Giving a quantised matrix the operands that dfp::PackedMatrix describes.
#include "compiler/ir/blocked_matrix.h"

namespace mxflow::ir {
namespace {

dfp::TensorPtr in_smallest_type(ElementType small, const Ints& shape, std::span<const double> values) {
  Tensor tensor = dfp::tensor_from_doubles(small, shape, values);
  const bool is_exact = std::ranges::equal(dfp::to_doubles(tensor.view()), values);
  return dfp::share(is_exact ? std::move(tensor) : dfp::tensor_from_doubles(ElementType::kFloat32, shape, values));
}

}  // namespace

BlockedMatrix::BlockedMatrix(const dfp::PackedMatrix& format, Tensor weights, int64_t columns,
                             std::span<const double> scales, std::span<const double> zero_points)
    : format(format) {
  const Ints shape{std::ssize(scales) / columns, columns};
  tensors = {dfp::share(std::move(weights)), in_smallest_type(ElementType::kFloat16, shape, scales)};
  if (std::ranges::any_of(zero_points, [&](double point) { return point != format.usual_zero_point(); })) {
    tensors.push_back(in_smallest_type(ElementType::kUint8, shape, zero_points));
  }
}

Values BlockedMatrix::operands_after(Value* first, Graph& graph) const {
  Values operands{first};
  for (const dfp::TensorPtr& tensor : tensors) operands.push_back(graph.add_constant(tensor));
  return operands;
}

std::vector<double> transposed(std::span<const double> matrix, int64_t rows) {
  std::vector<double> result(matrix.size());
  const int64_t columns = std::ssize(matrix) / rows;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) result[column * rows + row] = matrix[row * columns + column];
  }
  return result;
}

}  // namespace mxflow::ir
