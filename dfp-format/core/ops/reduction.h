// Operators that combine the elements along whole axes.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// The mean of no elements is NaN, or 0 for integers. An integer mean rounds toward zero.
// The minimum of none is the type's greatest value or infinity, and the maximum likewise. A NaN wins either.
enum class ReduceFunction { kMean, kSum, kProduct, kMinimum, kMaximum };
constexpr auto names_of(ReduceFunction) { return std::array{"mean", "sum", "product", "minimum", "maximum"}; }

// (x, axes), of a numeric type, or bool for a minimum or maximum.
// An empty list of axes reduces none of them, or all with `all_if_empty`.
struct Reduce {
  static constexpr Signature kSignature{.name = "reduce", .required = 2, .most = 2, .shape_operands = 0b10};
  ReduceFunction function = ReduceFunction::kMean;
  bool keep_dims = false;
  bool all_if_empty = false;

  void fields(Fields& field) {
    field("function", function);
    field("keep_dims", keep_dims);
    field("all_if_empty", all_if_empty);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // The reduced axes in rising order, if they and the rank are known.
  std::optional<Ints> axes(const Operands& operands) const;
};

// (x), of a floating type, along one axis.
struct Softmax {
  static constexpr Signature kSignature{.name = "softmax"};
  int64_t axis = -1;
  bool log = false;  // Gives the logarithms.

  void fields(Fields& field) {
    field("axis", axis);
    field("log", log);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
