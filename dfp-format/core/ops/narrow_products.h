// Convolutions and matrix products of 8-bit integers.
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

}  // namespace mxflow::dfp
