// Operators that copy elements of any type to other places, without arithmetic.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (x). Axis i of the result is axis permutation[i] of x. An empty permutation reverses the axes.
struct Transpose {
  static constexpr Signature kSignature{.name = "transpose"};
  Ints permutation;

  void fields(Fields& field) { field("permutation", permutation); }
  Types infer(const Operands& operands) const;
  // The permutation written out, for an operand of that rank.
  Ints order(int64_t rank) const;
};

// (x...), joined along `axis`.
struct Concat {
  static constexpr Signature kSignature{.name = "concat", .most = kVariadic};
  int64_t axis = 0;

  void fields(Fields& field) { field("axis", axis); }
  Types infer(const Operands& operands) const;
};

// (x, sizes?) -> `parts` results, cut along `axis`. Without sizes, each has ceil(size / parts) and the last the rest.
struct Split {
  static constexpr Signature kSignature{.name = "split", .most = 2, .shape_operands = 0b10};
  int64_t axis = 0;
  int64_t parts = 1;

  void fields(Fields& field) {
    field("axis", axis);
    field("parts", parts);
  }
  Types infer(const Operands& operands) const;
};

// The indices start, start + step, ... of one axis, `count` in all.
struct SliceAxis {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};

// (x, starts, ends, axes?, steps?), with ONNX's rules for negative and out-of-range bounds.
struct Slice {
  static constexpr Signature kSignature{.name = "slice", .required = 3, .most = 5, .shape_operands = 0b11110};
  Types infer(const Operands& operands) const;
  // The sliced axes, one for each start, if they and the rank are known.
  static std::optional<Ints> axes(const Operands& operands);
  // One range for every axis of x. Needs a static x and known shape operands.
  static std::vector<SliceAxis> ranges(const Operands& operands);
};

// (x, indices): replaces `axis` by the axes of the int32 or int64 indices. A negative index counts from the end, and
// one out of range is an error.
struct Gather {
  static constexpr Signature kSignature{.name = "gather", .required = 2, .most = 2};
  int64_t axis = 0;

  void fields(Fields& field) { field("axis", axis); }
  Types infer(const Operands& operands) const;
};

enum class PadMode { kConstant, kReflect, kEdge, kWrap };
constexpr auto names_of(PadMode) { return std::array{"constant", "reflect", "edge", "wrap"}; }

// (x, pads, value?, axes?). `pads` holds each named axis's start, then each one's end. A negative pad crops, and the
// modes that copy elements see x after cropping. The value is one element of x's type, and 0 if absent.
struct Pad {
  static constexpr Signature kSignature{.name = "pad", .required = 2, .most = 4, .shape_operands = 0b1010};
  PadMode mode = PadMode::kConstant;

  void fields(Fields& field) { field("mode", mode); }
  Types infer(const Operands& operands) const;
  // The start of every axis of x, then the end of every axis, if they and the rank are known.
  static std::optional<Ints> amounts(const Operands& operands);
};

// (x, shape): x broadcast with the shape.
struct Expand {
  static constexpr Signature kSignature{.name = "expand", .required = 2, .most = 2, .shape_operands = 0b10};
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
