// Matrix products, batched and broadcast.
#include "runtime/devices/cpu/product.h"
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

}  // namespace mxflow::runtime::cpu
