// Weights of 4 bits with a scale for each block, which stay as they are stored and are widened just before their use.
#include <cmath>

#include "dfp-format/core/ops/narrow_products.h"
#include "runtime/devices/cpu/formats/weight_format.h"
#include "runtime/devices/cpu/gemm/float_product.h"

namespace mxflow::runtime::cpu {
namespace {

using dfp::PackedMatMul;

std::optional<Kernel> reshape_four_bit(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const int64_t depth = call.input(0).dim(-1).number();
  const int64_t columns = call.output().dim(-1).number();
  std::optional<Epilogue> epilogue = Epilogue::match(calls, {.columns = columns}, target.kernels);
  if (!epilogue || depth == 0) return std::nullopt;
  Product product = product_of_rows(call.input(0), {depth, 1, columns});
  product.widen_weights = [=, size = call.op->as<PackedMatMul>()->block_size, has_zero_points = call.has(3),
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

Encoded encode_four_bit(const Tensor& matrix) {
  constexpr float kLargestLevel = 7;
  const PackedMatMul op;
  const int64_t depth = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  Tensor weights(ElementType::kUint8,
                 dfp::Ints{divide_up(columns, PackedMatMul::kStripColumns), depth, PackedMatMul::kStripBytes});
  const std::span<uint8_t> bytes = weights.elements<uint8_t>();
  std::ranges::fill(bytes, 0);
  const std::span<const float> floats = matrix.elements<float>();
  for (int64_t index = 0; index < depth * columns; ++index) {
    const int64_t level = std::lrint(floats[index] * kLargestLevel) + PackedMatMul::kUsualZeroPoint;
    bytes[PackedMatMul::byte_of(index / columns, index % columns, depth)] |= level
                                                                             << PackedMatMul::shift_of(index % columns);
  }
  Tensor scales(ElementType::kFloat32, dfp::Ints{divide_up(depth, op.block_size), columns});
  std::ranges::fill(scales.elements<float>(), 1 / kLargestLevel);
  return {op, ElementType::kFloat32, {dfp::share(std::move(weights)), dfp::share(std::move(scales))}};
}

}  // namespace

const WeightFormat kFourBitFormat{
    .name = "4-bit",
    .takes = [](const dfp::Op& op, ElementType /*weights*/) { return op.as<PackedMatMul>() != nullptr; },
    .reshape = reshape_four_bit,
    .encode = encode_four_bit};

}  // namespace mxflow::runtime::cpu
