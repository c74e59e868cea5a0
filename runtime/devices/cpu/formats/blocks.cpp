// Weights of 2, 4 or 8 bits with a scale for each block. They are widened just before their use, or multiplied as
// integers where the node allows it.
#include <cmath>

#include "dfp-format/core/ops/packed.h"
#include "runtime/devices/cpu/formats/weight_format.h"
#include "runtime/devices/cpu/gemm/float_product.h"
#include "runtime/devices/cpu/gemm/rounded_product.h"

namespace mxflow::runtime::cpu {
namespace {

using dfp::Codebook;

std::optional<Kernel> reshape_blocks(std::span<const Call> calls, const Target& target) {
  if (target.narrow == nullptr) return std::nullopt;
  const NarrowMatrix& matrix = *target.narrow;
  std::optional<Epilogue> epilogue = Epilogue::match(calls, {.columns = matrix.columns}, target.kernels);
  if (!epilogue) return std::nullopt;
  Product product = product_of_rows(calls[0].input(0), {matrix.depth, 1, matrix.columns});
  const bool rounds = calls[0].op->as<dfp::PackedMatMul>()->may_round_input && gains_by_rounding(target);
  Kernel kernel = rounds ? make_rounded_product(product.rows, std::move(*epilogue), target)
                         : make_product(std::move(product), std::move(*epilogue), target);
  kernel.name = fmt::format("{}-bit matmul{}", bits_of(matrix.coding), rounds ? " in integers" : "");
  return kernel;
}

Encoded encode_blocks(const dfp::PackedMatMul& op, const Tensor& matrix) {
  const int64_t depth = matrix.shape()[0];
  const int64_t columns = matrix.shape()[1];
  const bool has_codes = op.matrix.codebook != Codebook::kIntegers;
  const auto middle = static_cast<float>(op.matrix.usual_zero_point());
  const float scale = has_codes ? 1 : 1 / (middle - 0.5F);
  const float* weights = matrix.elements<float>().data();
  Tensor levels = op.matrix.pack(depth, columns, [&](int64_t row, int64_t column) {
    const float weight = weights[row * columns + column];
    if (!has_codes) return static_cast<int>(std::clamp(std::rint(weight / scale) + middle, 0.0F, 2 * middle - 1));
    const std::array<float, 16>& values = dfp::values_of(op.matrix.codebook);
    const auto distance = [&](float value) { return std::abs(value - weight); };
    return static_cast<int>(std::ranges::min_element(values, {}, distance) - values.begin());
  });
  Tensor scales(ElementType::kFloat32, dfp::Ints{op.matrix.blocks(depth), columns});
  std::ranges::fill(scales.elements<float>(), scale);
  return {op, ElementType::kFloat32, {dfp::share(std::move(levels)), dfp::share(std::move(scales))}};
}

template <int kBits, bool kRounds, Codebook kCodebook = Codebook::kIntegers>
constexpr WeightFormat block_format(std::string_view name) {
  return {.name = name,
          .takes =
              [](const dfp::Op& op, ElementType /*weights*/) {
                const auto* product = op.as<dfp::PackedMatMul>();
                if (product == nullptr || product->matrix.bits != kBits) return false;
                if (kCodebook != Codebook::kIntegers) return product->matrix.codebook != Codebook::kIntegers;
                return product->matrix.codebook == Codebook::kIntegers && product->may_round_input == kRounds;
              },
          .create = pack_blocks,
          .reshape = reshape_blocks,
          .encode =
              [](const Tensor& matrix) {
                return encode_blocks({{.bits = kBits, .codebook = kCodebook}, kRounds}, matrix);
              }};
}

}  // namespace

const std::array<WeightFormat, 7> kBlockFormats{block_format<8, false>("8-bit"),
                                                block_format<4, false>("4-bit"),
                                                block_format<2, false>("2-bit"),
                                                block_format<8, true>("8-bit_rounded"),
                                                block_format<4, true>("4-bit_rounded"),
                                                block_format<2, true>("2-bit_rounded"),
                                                block_format<4, false, Codebook::kNf4>("4-bit_codes")};

}  // namespace mxflow::runtime::cpu
