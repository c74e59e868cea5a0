// Operators that compute each element of the result from the matching elements of their operands.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

enum class UnaryFunction {
  kClamp,  // min(max(x, alpha), beta), and NaN for NaN. ReLU is a clamp from 0 to infinity.
  kExp,
  kSigmoid,
  kSilu,  // x * sigmoid(x)
  kSqrt,
  kAbs,
  kNegate,
  kSign,  // -1, 0 or 1, and NaN for NaN.
  kFloor,
  kCeil,
  kRound,  // Halves go to the even neighbour.
  kLog,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kTanh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kGelu,         // x * (1 + erf(x / sqrt(2))) / 2
  kGeluTanh,     // x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
  kSoftplus,     // log(1 + exp(x))
  kLeakyRelu,    // x < 0 ? alpha * x : x
  kElu,          // x < 0 ? alpha * (exp(x) - 1) : x
  kHardSigmoid,  // alpha * x + beta, clamped from 0 to 1.
  kHardSwish,    // x times the hard sigmoid with 1/6 and 1/2.
  kSnap,         // alpha times the integer from beta to beta + 255 that is nearest to x / alpha, as Quantize finds it.
  kRoundToHalf,  // The nearest float16, ties to even; or x itself, where that would be infinite.
};
constexpr auto names_of(UnaryFunction) {
  return std::array{"clamp",      "exp",   "sigmoid",      "silu",       "sqrt", "abs",          "negate",
                    "sign",       "floor", "ceil",         "round",      "log",  "sin",          "cos",
                    "tan",        "asin",  "acos",         "atan",       "sinh", "cosh",         "tanh",
                    "asinh",      "acosh", "atanh",        "erf",        "gelu", "gelu_tanh",    "softplus",
                    "leaky_relu", "elu",   "hard_sigmoid", "hard_swish", "snap", "round_to_half"};
}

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
enum class BinaryFunction {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,
  kMaximum,
  kPower,      // A negative power of an integer rounds toward zero.
  kRemainder,  // With the sign of a.
  kModulo,     // With the sign of b.
  kAnd,        // These three work bit by bit, on integers and bools.
  kOr,
  kXor,
  kShiftLeft,  // These two take unsigned integers. A shift by the width or more gives 0.
  kShiftRight,
  kLeakyRelu,  // a < 0 ? a * b : a
};
constexpr auto names_of(BinaryFunction) {
  return std::array{"add",    "subtract", "multiply", "divide", "minimum",    "maximum",     "power",     "remainder",
                    "modulo", "and",      "or",       "xor",    "shift_left", "shift_right", "leaky_relu"};
}

// (a, b), of one numeric type unless the function says otherwise, broadcast as in NumPy.
struct Binary {
  static constexpr Signature kSignature{.name = "binary", .required = 2, .most = 2};
  BinaryFunction function = BinaryFunction::kAdd;

  void fields(Fields& field) { field("function", function); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// Each is false if either side is NaN.
enum class Comparison { kEqual, kLess, kLessOrEqual };
constexpr auto names_of(Comparison) { return std::array{"equal", "less", "less_or_equal"}; }

// (a, b) -> bool, of one type, broadcast.
struct Compare {
  static constexpr Signature kSignature{.name = "compare", .required = 2, .most = 2};
  Comparison function = Comparison::kEqual;

  void fields(Fields& field) { field("function", function); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// (condition, a, b): a where the bool is true and b elsewhere. All three broadcast.
struct Select {
  static constexpr Signature kSignature{.name = "select", .required = 3, .most = 3};
  Types infer(const Operands& operands) const;
};

// (x), converted by `convert_element`.
struct Cast {
  static constexpr Signature kSignature{.name = "cast"};
  ElementType to = ElementType::kFloat32;
  // A float beyond an integer type's range then goes as in PyTorch and ONNX Runtime on x86-64: it is cut to an int32,
  // or an int64 for the 64-bit types, and wraps around. NaN and what that cannot hold become its least value, except
  // that a float too large for uint32 or uint64 becomes 0.
  bool wraps = false;

  void fields(Fields& field) {
    field("to", to);
    field("wraps", wraps);
  }
  Types infer(const Operands& operands) const;
};

// The shape that NumPy's broadcasting gives. Throws if there is surely none.
Dims broadcast(const Dims& a, const Dims& b);

}  // namespace mxflow::dfp
