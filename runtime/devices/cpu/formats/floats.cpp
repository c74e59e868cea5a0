// Matrices of float32, batched and broadcast, and those of 16 bits, which are widened just before their use.
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/packed.h"
#include "runtime/devices/cpu/formats/weight_format.h"
#include "runtime/devices/cpu/gemm/bfloat16_product.h"
#include "runtime/devices/cpu/gemm/float_product.h"
#include "runtime/devices/cpu/weights/paired_weights.h"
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

std::optional<Kernel> reshape_floats(std::span<const Call> calls, const Target& target) {
  const dfp::TensorType& b = calls[0].input(1);
  if (b.element != ElementType::kFloat32 || b.element_count() == 0) return std::nullopt;
  const WeightShape shape = matrix_shape(b, target.kernels);
  std::optional<Epilogue> epilogue = Epilogue::match(calls, {.columns = shape.columns}, target.kernels);
  if (!epilogue) return std::nullopt;
  // With a single matrix on the right, all rows on the left make one batch.
  Product product = product_of_rows(calls[0].input(0), shape);
  if (b.element_count() > shape.depth * shape.columns) broadcast_batches(calls[0], product);
  if (calls[0].op->as<dfp::MatMul>()->may_round_input && gains_by_bfloat16(product.rows, target)) {
    return make_bfloat16_product(product.rows, std::move(*epilogue), target);
  }
  Kernel kernel = make_product(std::move(product), std::move(*epilogue), target);
  kernel.name.insert(0, "matmul");
  return kernel;
}

template <ElementType kType, bool kRounds = false>
constexpr WeightFormat float_format(std::string_view name) {
  return {.name = name,
          .takes =
              [](const dfp::Op& op, ElementType weights) {
                const auto* product = op.as<dfp::MatMul>();
                return product != nullptr && weights == kType &&
                       (kType != ElementType::kBfloat16 || product->may_round_input == kRounds);
              },
          .create = pack_matrix,
          .reshape = reshape_floats,
          .encode =
              [](const Tensor& matrix) {
                Tensor stored = dfp::tensor_from_doubles(kType, matrix.shape(), dfp::to_doubles(matrix.view()));
                return Encoded{dfp::MatMul{kRounds}, ElementType::kFloat32, {dfp::share(std::move(stored))}};
              }};
}

}  // namespace

std::optional<WeightShape> matmul_weight_shape(const dfp::TensorType& weights, const Kernels& kernels) {
  if (weights.element_count() == 0 || weights.rank() == 0 || dfp::element_count(batch_sizes(weights)) > 1) {
    return std::nullopt;
  }
  return matrix_shape(weights, kernels);
}

const Packed* pack_matrix(const ir::Node& node, WeightStore& store) {
  const ir::Value& weights = *node.input(1);
  const std::optional<WeightShape> shape = matmul_weight_shape(weights.type(), store.kernels);
  if (!shape || weights.type().element != ElementType::kFloat32) return nullptr;
  const Packed* packed = pack_unwidened(weights, *shape, store);
  // A table of embeddings is stored once, in the form that a gather reads.
  bool is_table = false;
  for (const ir::Use& use : weights.uses()) is_table |= use.user() != nullptr && use.user()->as<dfp::GatherColumns>();
  if (packed == nullptr && !is_table) packed = pack_paired(node, *shape, store);
  return packed != nullptr ? packed : store.floats(weights, *shape, std::nullopt, 1);
}

const std::array<WeightFormat, 4> kFloatFormats{
    float_format<ElementType::kFloat32>("float32"), float_format<ElementType::kFloat16>("float16"),
    float_format<ElementType::kBfloat16>("bfloat16"), float_format<ElementType::kBfloat16, true>("bfloat16_rounded")};

}  // namespace mxflow::runtime::cpu
