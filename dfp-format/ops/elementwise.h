// Operators that compute each element of the result from the matching elements of their operands.
#pragma once

#include "dfp-format/op.h"

namespace mxflow::dfp {

enum class UnaryFunction {
  kClamp,  // min(max(x, alpha), beta), and NaN for NaN. ReLU is a clamp from 0 to infinity.
  kExp,
  kSigmoid,
  kSilu,  // x * sigmoid(x)
  kSqrt,
};
constexpr auto names_of(UnaryFunction) { return std::array{"clamp", "exp", "sigmoid", "silu", "sqrt"}; }

// (x), of a floating type.
struct Unary {
  static constexpr Signature kSignature{.name = "unary"};
  UnaryFunction function = UnaryFunction::kClamp;
  float alpha = 0;
  float beta = 0;

  void fields(Fields& field) {
    field("function", function);
    field("alpha", alpha);
    field("beta", beta);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// Integers wrap around, and divide toward zero; division by zero is an error. A NaN wins a minimum or maximum.
enum class BinaryFunction { kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum };
constexpr auto names_of(BinaryFunction) {
  return std::array{"add", "subtract", "multiply", "divide", "minimum", "maximum"};
}

// (a, b), of one numeric type, broadcast as in NumPy.
struct Binary {
  static constexpr Signature kSignature{.name = "binary", .required = 2, .most = 2};
  BinaryFunction function = BinaryFunction::kAdd;

  void fields(Fields& field) { field("function", function); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// (x), converted by `convert_element`.
struct Cast {
  static constexpr Signature kSignature{.name = "cast"};
  ElementType to = ElementType::kFloat32;

  void fields(Fields& field) { field("to", to); }
  Types infer(const Operands& operands) const;
};

// The shape that NumPy's broadcasting gives. Throws if there is surely none.
Dims broadcast(const Dims& a, const Dims& b);

}  // namespace mxflow::dfp
