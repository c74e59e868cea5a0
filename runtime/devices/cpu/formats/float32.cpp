// Matrices of float32, batched and broadcast.
#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/formats/weight_format.h"
#include "runtime/devices/cpu/gemm/float_product.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::cpu {
namespace {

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

// Gives each batch its matrices on the left and on the right.
void broadcast_batches(const Call& call, Product& product) {
  const dfp::Ints left = batch_sizes(call.input(0));
  const dfp::Ints right = batch_sizes(call.input(1));
  dfp::Ints batches = call.output().sizes();
  batches.resize(std::max(left.size(), right.size()));
  product.batches = dfp::element_count(batches);
  product.rows = call.input(0).rank() > 1 ? call.input(0).dim(-2).number() : 1;
  auto charge = std::make_shared<const dfp::Charge>(2 * sizeof(int64_t) * product.batches);
  dfp::Ints left_of_batch;
  left_of_batch.reserve(product.batches);
  product.matrix_of_batch.reserve(product.batches);
  reference::StridedLoop(batches, {reference::broadcast_strides(left, batches.size()),
                                   reference::broadcast_strides(right, batches.size())})
      .for_each([&](const reference::StridedLoop::Offsets& offsets) {
        left_of_batch.push_back(offsets[0]);
        product.matrix_of_batch.push_back(offsets[1]);
      });
  product.find_inputs = [left_of_batch = std::move(left_of_batch), charge = std::move(charge),
                         batch_rows = product.rows, depth = product.weights.depth](
                            const Buffers& buffers, Range rows, const float** pointers, float* /*patches*/) {
    const int64_t first = left_of_batch[rows.begin / batch_rows] * batch_rows + rows.begin % batch_rows;
    for (int64_t i = 0; i < rows.size(); ++i) pointers[i] = buffers.input<float>(0) + (first + i) * depth;
  };
}

const Packed* create_float32(const ir::Node& node, WeightStore& store) {
  const std::optional<WeightShape> shape = matmul_weight_shape(node.input(1)->type(), store.kernels);
  return shape ? store.floats(*node.input(1), *shape, std::nullopt, 1) : nullptr;
}

std::optional<Kernel> reshape_float32(std::span<const Call> calls, const Target& target) {
  const dfp::TensorType& b = calls[0].input(1);
  if (b.element_count() == 0) return std::nullopt;
  const WeightShape shape = matrix_shape(b, target.kernels);
  std::optional<Epilogue> epilogue = Epilogue::match(calls, {.columns = shape.columns}, target.kernels);
  if (!epilogue) return std::nullopt;
  // With a single matrix on the right, all rows on the left make one batch.
  Product product = product_of_rows(calls[0].input(0), shape);
  if (b.element_count() > shape.depth * shape.columns) broadcast_batches(calls[0], product);
  Kernel kernel = make_product(std::move(product), std::move(*epilogue), target);
  kernel.name = "matmul";
  return kernel;
}

}  // namespace

std::optional<WeightShape> matmul_weight_shape(const dfp::TensorType& weights, const Kernels& kernels) {
  if (weights.element_count() == 0 || weights.rank() == 0 || dfp::element_count(batch_sizes(weights)) > 1) {
    return std::nullopt;
  }
  return matrix_shape(weights, kernels);
}

const WeightFormat kFloat32Format{
    .name = "float32",
    .takes = [](const dfp::Op& op,
                ElementType weights) { return op.as<dfp::MatMul>() && weights == ElementType::kFloat32; },
    .create = create_float32,
    .reshape = reshape_float32,
    .encode =
        [](const Tensor& matrix) {
          return Encoded{dfp::MatMul(), ElementType::kFloat32, {dfp::share(Tensor(matrix.view()))}};
        }};

}  // namespace mxflow::runtime::cpu
