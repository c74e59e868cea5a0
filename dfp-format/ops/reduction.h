// Operators that combine the elements along whole axes.
#pragma once

#include "dfp-format/op.h"

namespace mxflow::dfp {

// The mean of no elements is NaN, or 0 for integers. An integer mean rounds toward zero.
enum class ReduceFunction { kMean };
constexpr auto names_of(ReduceFunction) { return std::array{"mean"}; }

// (x, axes), of a numeric type. An empty list of axes reduces none of them, or all with `all_if_empty`.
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

  void fields(Fields& field) { field("axis", axis); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
