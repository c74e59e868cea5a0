// Rules of the operators on packed matrices.
#include "dfp-format/core/ops/packed.h"

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

Types columns_of(const TensorType& matrix, const Operands& operands) {
  operands.require_indices(0);
  if (!operands.type(0).has_rank()) return {{ElementType::kFloat32}};
  Dims shape = *operands.type(0).shape;
  shape.push_back(matrix.dim(0));
  return {{ElementType::kFloat32, std::move(shape)}};
}

}  // namespace

const std::array<float, 16>& values_of(Codebook codebook) {
  // Quantiles of the normal distribution, from Dettmers et al., "QLoRA".
  static constexpr std::array kNf4{-1.0F,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
                                   -0.091050036F, 0.0F,        0.0795803F,   0.1609302F,  0.2461123F,   0.33791524F,
                                   0.44070983F,   0.562617F,   0.72295684F,  1.0F};
  static constexpr std::array kFp4{0.0F, 1.0F / 192,  2.0F / 3,  1.0F,  1.0F / 3,  0.5F,  1.0F / 6,  0.25F,
                                   0.0F, -1.0F / 192, -2.0F / 3, -1.0F, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F};
  return codebook == Codebook::kNf4 ? kNf4 : kFp4;
}

TensorType PackedMatrix::type_of(const Operands& operands) const {
  if (block_size < 1 || block_size > kMaxElements) invalid("a block size of {} is out of range", block_size);
  if (bits != 2 && bits != 4 && bits != 8) invalid("weights have 2, 4 or 8 bits, not {}", bits);
  if (codebook != Codebook::kIntegers && (bits != 4 || operands.has(kZeroPoints))) {
    invalid("a codebook is for 4 bits without zero points");
  }
  const TensorType& weights = operands.type(kWeights);
  const TensorType& scales = operands.type(kScales);
  if ((weights.has_rank() && weights.rank() != 3) || (scales.has_rank() && scales.rank() != 2)) {
    invalid("needs weights of three axes and scales of two, not {} and {}", to_string(weights), to_string(scales));
  }
  const Dim depth = weights.dim(1);
  const Dim columns = scales.dim(1);
  const auto parts = [](Dim size, int64_t part) {
    return size.is_number() ? Dim((size.number() + part - 1) / part) : Dim();
  };
  const Dims by_block{parts(depth, block_size), columns};
  const auto require = [&](size_t index, std::string_view role, TensorType type, ElementType other) {
    if (!operands.has(index)) return;
    if (operands.type(index).element == other) type.element = other;
    if (!compatible(operands.type(index), type)) {
      invalid("the {} must be {}, not {}", role, to_string(type), to_string(operands.type(index)));
    }
  };
  require(kWeights, "weights", {ElementType::kUint8, Dims{parts(columns, kStripColumns), depth, strip_bytes()}},
          ElementType::kUint8);
  require(kScales, "scales", {ElementType::kFloat32, by_block}, ElementType::kFloat16);
  require(kZeroPoints, "zero points", {ElementType::kUint8, by_block}, ElementType::kFloat32);
  return {ElementType::kFloat32, Dims{depth, columns}};
}

Types PackedMatMul::infer(const Operands& operands) const {
  const Fact wide{matrix.type_of(operands)};
  const std::array facts{&operands.fact(0), &wide};
  return MatMul().infer({facts});
}

Types GatherColumns::infer(const Operands& operands) const {
  const TensorType& matrix = operands.type(1);
  if (!compatible(matrix, {ElementType::kFloat32, Dims(2)}))
    invalid("needs a float32 matrix, not {}", to_string(matrix));
  return columns_of(matrix, operands);
}

Types PackedGather::infer(const Operands& operands) const { return columns_of(matrix.type_of(operands), operands); }

std::vector<OpInfo> packed_ops() {
  return {describe<PackedMatMul>(), describe<GatherColumns>(), describe<PackedGather>()};
}

}  // namespace mxflow::dfp
