// Operators on a matrix whose weights have 2, 4 or 8 bits, and a scale for each block.
#pragma once

#include <algorithm>
#include <array>

#include "dfp-format/core/ops/linear.h"

namespace mxflow::dfp {

// What a level stands for. The last two are bitsandbytes' tables for 4 bits.
enum class Codebook { kIntegers, kNf4, kFp4 };
constexpr auto names_of(Codebook) { return std::array{"integers", "nf4", "fp4"}; }

// Not for integers.
const std::array<float, 16>& values_of(Codebook codebook);

// Operands 1 to 3 are (weights, scales [blocks, columns], zero points? [blocks, columns]), and stand for the float32
// matrix [depth, columns] of (level - zero point) * scale. A block is a run of `block_size` rows, of which the last may
// be short. The scales are float32 or float16. The zero points are uint8 or float32, and the middle level if absent.
// With a codebook there are none, and an element is its level's value times the scale.
//
// The weights are uint8 [strips, depth, 4 * bits]. A strip has 32 columns. The bytes of its row hold the first of those
// in their lowest bits, one each, then the next ones in their next bits, and so on.
struct PackedMatrix {
  static constexpr size_t kWeights = 1;
  static constexpr size_t kScales = 2;
  static constexpr size_t kZeroPoints = 3;
  static constexpr int64_t kStripColumns = 32;

  int64_t block_size = 32;
  int64_t bits = 4;
  Codebook codebook = Codebook::kIntegers;

  int64_t strip_bytes() const { return kStripColumns * bits / 8; }
  int usual_zero_point() const { return 1 << (bits - 1); }
  int64_t blocks(int64_t depth) const { return (depth + block_size - 1) / block_size; }
  int64_t byte_of(int64_t row, int64_t column, int64_t depth) const {
    return (column / kStripColumns * depth + row) * strip_bytes() + column % strip_bytes();
  }
  int shift_of(int64_t column) const { return static_cast<int>(column % kStripColumns / strip_bytes() * bits); }

  // The weights that have `level_at(row, column)`, of which only the low bits count.
  template <class Level>
  Tensor pack(int64_t depth, int64_t columns, const Level& level_at) const {
    Tensor weights(ElementType::kUint8, Ints{(columns + kStripColumns - 1) / kStripColumns, depth, strip_bytes()});
    std::ranges::fill(weights.elements<uint8_t>(), 0);
    uint8_t* bytes = weights.elements<uint8_t>().data();
    const int64_t run = strip_bytes();
    const int mask = (1 << bits) - 1;
    for (int64_t first = 0; first < columns; first += run) {
      const int shift = shift_of(first);
      const int64_t count = std::min(run, columns - first);
      uint8_t* target = bytes + byte_of(0, first, depth);
      for (int64_t row = 0; row < depth; ++row, target += run) {
        for (int64_t i = 0; i < count; ++i) target[i] |= (level_at(row, first + i) & mask) << shift;
      }
    }
    return weights;
  }

  void fields(Fields& field) {
    field("block_size", block_size);
    field("bits", bits);
    field("codebook", codebook);
  }
  // That of the float32 matrix. Throws if the operands are wrong.
  TensorType type_of(const Operands& operands) const;
};

// (a [..., depth], a packed matrix) -> [..., columns]: MatMul in float32.
struct PackedMatMul {
  static constexpr Signature kSignature{.name = "packed_matmul", .required = 3, .most = 4};
  PackedMatrix matrix;
  // A device may first round each run of 32 elements of `a` to 255 levels that span the run's greatest magnitude.
  bool may_round_input = false;

  void fields(Fields& field) {
    matrix.fields(field);
    field("may_round_input", may_round_input);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const { return MatMul().flops(operands, results); }
};

// (indices, a float32 matrix [depth, columns]) -> [the indices' axes, depth]: those columns. A negative index counts
// from the end. So a table of embeddings can be the very matrix of a product.
struct GatherColumns {
  static constexpr Signature kSignature{.name = "gather_columns", .required = 2, .most = 2};
  Types infer(const Operands& operands) const;
};

// The same from a packed matrix.
struct PackedGather {
  static constexpr Signature kSignature{.name = "packed_gather", .required = 3, .most = 4};
  PackedMatrix matrix;

  void fields(Fields& field) { matrix.fields(field); }
  Types infer(const Operands& operands) const;
};

// Null unless the operator has one.
inline const PackedMatrix* packed_matrix_of(const Op& op) {
  if (const auto* product = op.as<PackedMatMul>()) return &product->matrix;
  return op.as<PackedGather>() != nullptr ? &op.as<PackedGather>()->matrix : nullptr;
}

}  // namespace mxflow::dfp
