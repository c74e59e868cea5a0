// Convolutions and matrix products whose weights have 8 or 4 bits.
#pragma once

#include "dfp-format/core/ops/linear.h"

namespace mxflow::dfp {

// The operands of both integer products. x and the weights are each int8 or uint8, and a zero point has its tensor's
// type. x has a single one, and the weights one or a list by output channel. The bias is an int32 list.
struct IntegerOperands {
  static constexpr size_t kX = 0;
  static constexpr size_t kWeights = 1;
  static constexpr size_t kZeroPoint = 2;
  static constexpr size_t kWeightZeroPoint = 3;
  static constexpr size_t kBias = 4;
};

// (x, weights, zero point?, weights' zero point?, bias?) -> int32: Conv on the differences from the zero points.
struct IntegerConv {
  static constexpr Signature kSignature{.name = "integer_conv", .required = 2, .most = 5};
  Conv conv;

  void fields(Fields& field) { conv.fields(field); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const { return conv.flops(operands, results); }
};

// The same for MatMul. The weights are one matrix.
struct IntegerMatMul {
  static constexpr Signature kSignature{.name = "integer_matmul", .required = 2, .most = 5};
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const { return MatMul().flops(operands, results); }
};

inline bool is_integer_product(const Op& op) { return op.as<IntegerConv>() || op.as<IntegerMatMul>(); }

// (a [..., depth], weights, scales [blocks, columns], zero points? [blocks, columns]) -> [..., columns]: MatMul in
// float32 with the matrix (weight - zero point) * scale. A block is a run of `block_size` rows, of which the last may
// be short. The zero points are uint8, and 8 if absent. The weights are uint8 [strips, depth, 16]: the bytes of a
// strip's row hold its first 16 columns in their low halves, and the next 16 in their high halves.
struct PackedMatMul {
  static constexpr Signature kSignature{.name = "packed_matmul", .required = 3, .most = 4};
  static constexpr int64_t kStripBytes = 16;
  static constexpr int64_t kStripColumns = 2 * kStripBytes;
  static constexpr int kUsualZeroPoint = 8;
  int64_t block_size = 32;

  static constexpr int64_t byte_of(int64_t row, int64_t column, int64_t depth) {
    return (column / kStripColumns * depth + row) * kStripBytes + column % kStripBytes;
  }
  static constexpr int shift_of(int64_t column) { return column % kStripColumns < kStripBytes ? 0 : 4; }

  void fields(Fields& field) { field("block_size", block_size); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const { return MatMul().flops(operands, results); }
};

}  // namespace mxflow::dfp
