// Operators that read a shape, or give the same elements another one.
#pragma once

#include <limits>

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (x) -> int64 list: the sizes of axes [start, end). Negative bounds count from the end, and both are clamped.
struct Shape {
  static constexpr Signature kSignature{.name = "shape"};
  int64_t start = 0;
  int64_t end = std::numeric_limits<int64_t>::max();

  void fields(Fields& field) {
    field("start", start);
    field("end", end);
  }
  Types infer(const Operands& operands) const;
  // The result's elements, for an operand of that shape.
  Dims select(const Dims& shape) const;
};

// (x, shape). One size may be -1, which takes what is left. A 0 copies x's size on that axis, unless `allow_zero`.
// For that remainder, a size of 0 cancels one of x's.
struct Reshape {
  static constexpr Signature kSignature{
      .name = "reshape", .required = 2, .most = 2, .shape_operands = 0b10, .is_view = true};
  bool allow_zero = false;

  void fields(Fields& field) { field("allow_zero", allow_zero); }
  Types infer(const Operands& operands) const;
};

// (x) -> a matrix whose rows are the axes before `axis`, which lies in [-rank, rank].
struct Flatten {
  static constexpr Signature kSignature{.name = "flatten", .is_view = true};
  int64_t axis = 1;

  void fields(Fields& field) { field("axis", axis); }
  Types infer(const Operands& operands) const;
};

// (x, axes): inserts axes of size 1, at the given positions of the result.
struct Unsqueeze {
  static constexpr Signature kSignature{
      .name = "unsqueeze", .required = 2, .most = 2, .shape_operands = 0b10, .is_view = true};
  Types infer(const Operands& operands) const;
};

// (x, axes?): removes the given axes, which must have size 1. Without the operand it removes every axis of size 1.
struct Squeeze {
  static constexpr Signature kSignature{.name = "squeeze", .most = 2, .shape_operands = 0b10, .is_view = true};
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
