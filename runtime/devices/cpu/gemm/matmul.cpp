// Matrix products: batched and broadcast, or with 4-bit weights.
#include "runtime/devices/cpu/gemm/matmul.h"

#include "dfp-format/core/ops/narrow_products.h"
#include "runtime/devices/cpu/gemm/product.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::cpu {
namespace {

bool is_supported(const dfp::TensorType& b) { return b.element == ElementType::kFloat32 && b.element_count() > 0; }

WeightShape matrix_shape(const dfp::TensorType& b, const Kernels& kernels) {
  const int64_t depth = b.dim(b.rank() == 1 ? -1 : -2).number();
  const int64_t columns = b.rank() == 1 ? 1 : b.dim(-1).number();
  return {depth, 1, columns, prefers_dots(columns, depth, kernels)};
}

dfp::Ints batch_sizes(const dfp::TensorType& type) {
  dfp::Ints sizes = type.sizes();
  sizes.resize(std::max<int64_t>(0, type.rank() - 2));
  return sizes;
}

}  // namespace

std::optional<WeightShape> matmul_weight_shape(const dfp::Op& /*op*/, const dfp::TensorType& weights,
                                               const Kernels& kernels) {
  if (!is_supported(weights) || weights.rank() == 0 || dfp::element_count(batch_sizes(weights)) > 1) {
    return std::nullopt;
  }
  return matrix_shape(weights, kernels);
}

std::optional<Kernel> make_matmul(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const dfp::TensorType& a = call.input(0);
  const dfp::TensorType& b = call.input(1);
  if (!is_supported(b)) return std::nullopt;
  const WeightShape shape = matrix_shape(b, target.kernels);
  std::optional<Epilogue> epilogue = Epilogue::match(calls, {.columns = shape.columns}, target.kernels);
  if (!epilogue) return std::nullopt;

  // With a single matrix on the right, all rows on the left make one batch.
  Product product{.weights = shape, .rows = a.element_count() / shape.depth};
  dfp::Ints left_of_batch{0};
  if (const dfp::Ints right = batch_sizes(b); dfp::element_count(right) > 1) {
    const dfp::Ints left = batch_sizes(a);
    dfp::Ints batches = call.output().sizes();
    batches.resize(std::max(left.size(), right.size()));
    left_of_batch.clear();
    reference::StridedLoop(batches, {reference::broadcast_strides(left, batches.size()),
                                     reference::broadcast_strides(right, batches.size())})
        .for_each([&](const reference::StridedLoop::Offsets& offsets) {
          left_of_batch.push_back(offsets[0]);
          product.matrix_of_batch.push_back(offsets[1]);
        });
    product.batches = std::ssize(left_of_batch);
    product.rows = a.rank() > 1 ? a.dim(-2).number() : 1;
  }
  product.find_inputs = [left_of_batch = std::move(left_of_batch), batch_rows = product.rows, depth = shape.depth](
                            const Buffers& buffers, Range rows, const float** pointers, float* /*patches*/) {
    const int64_t first = left_of_batch[rows.begin / batch_rows] * batch_rows + rows.begin % batch_rows;
    for (int64_t i = 0; i < rows.size(); ++i) pointers[i] = buffers.input<float>(0) + (first + i) * depth;
  };
  Kernel kernel = make_product(std::move(product), std::move(*epilogue), target);
  kernel.name = "matmul";
  return kernel;
}

std::optional<Kernel> make_packed_matmul(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const int64_t depth = call.input(0).dim(-1).number();
  const int64_t columns = call.output().dim(-1).number();
  std::optional<Epilogue> epilogue = Epilogue::match(calls, {.columns = columns}, target.kernels);
  if (!epilogue || depth == 0) return std::nullopt;
  Product product{.weights = {depth, 1, columns}, .rows = call.input(0).element_count() / depth};
  product.find_inputs = [depth](const Buffers& buffers, Range rows, const float** pointers, float* /*patches*/) {
    for (int64_t row = rows.begin; row < rows.end; ++row) *pointers++ = buffers.input<float>(0) + row * depth;
  };
  product.unpack_weights = [=, size = call.op->as<dfp::PackedMatMul>()->block_size, has_zero_points = call.has(3),
                            unpack = target.integer_kernels.unpack](
                               const Buffers& buffers, const PanelLayout::Panel& panel, Range rows, float* floats) {
    for (int64_t row = rows.begin, block = row / size; row < rows.end; row = ++block * size) {
      const int64_t parameter = block * columns + panel.column;
      unpack({.weights = buffers.input<uint8_t>(1),
              .depth = depth,
              .first_row = row,
              .rows = std::min(rows.end, (block + 1) * size) - row,
              .first_column = panel.column,
              .columns = panel.columns,
              .scales = buffers.input<float>(2) + parameter,
              .zero_points = has_zero_points ? buffers.input<uint8_t>(3) + parameter : nullptr,
              .result = floats + (row - rows.begin) * panel.width});
    }
  };
  Kernel kernel = make_product(std::move(product), std::move(*epilogue), target);
  kernel.name = "4-bit matmul";
  return kernel;
}

}  // namespace mxflow::runtime::cpu
