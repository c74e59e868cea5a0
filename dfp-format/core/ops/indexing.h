// Operators that find, read or write the elements at places that data names.
//
// Indices are int32 or int64. A negative one counts from the end of its axis, and one out of range is an error.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (x, indices), of one rank, gives the shape of the indices. Each element comes from its own position in x, with the
// coordinate on `axis` replaced by its index. On the other axes, the indices may be smaller than x but not larger.
struct GatherElements {
  static constexpr Signature kSignature{.name = "gather_elements", .required = 2, .most = 2};
  int64_t axis = 0;

  void fields(Fields& field) { field("axis", axis); }
  Types infer(const Operands& operands) const;
};

// (x [batch..., indexed..., block...], indices [batch..., any..., n]) -> [batch..., any..., block...].
// Each row of n indices, where n may be 0, picks a block along the n axes of x that follow the `batch_axes` first ones.
struct GatherNd {
  static constexpr Signature kSignature{.name = "gather_nd", .required = 2, .most = 2};
  int64_t batch_axes = 0;

  void fields(Fields& field) { field("batch_axes", batch_axes); }
  Types infer(const Operands& operands) const;
};

// What an update does to the element at its place. Updates apply in row-major order, each rounded to the element type,
// so of several that replace one element the last stays. The arithmetic is Binary's. On bools, a sum or maximum is an
// `or`, and a product or minimum an `and`.
enum class Update { kReplace, kAdd, kMultiply, kMaximum, kMinimum };
constexpr auto names_of(Update) { return std::array{"replace", "add", "multiply", "maximum", "minimum"}; }

// (x, indices, updates): x, updated at the places that GatherElements would read. `updates` has that one's result type.
struct ScatterElements {
  static constexpr Signature kSignature{.name = "scatter_elements", .required = 3, .most = 3};
  int64_t axis = 0;
  Update update = Update::kReplace;

  void fields(Fields& field) {
    field("axis", axis);
    field("update", update);
  }
  Types infer(const Operands& operands) const;
};

// (x, indices, updates): x, updated at the places that GatherNd would read. `updates` has that one's result type.
struct ScatterNd {
  static constexpr Signature kSignature{.name = "scatter_nd", .required = 3, .most = 3};
  int64_t batch_axes = 0;
  Update update = Update::kReplace;

  void fields(Fields& field) {
    field("batch_axes", batch_axes);
    field("update", update);
  }
  Types infer(const Operands& operands) const;
};

// (x), of bools -> (coordinates int64[x's element count, x's rank], count int64[1]). The first `count` rows are the
// coordinates of the true elements, in row-major order. The other rows are 0.
struct Find {
  static constexpr Signature kSignature{.name = "find"};
  Types infer(const Operands& operands) const;
};

// (x): each element's bits, read as another type of the same width. As a bool, any byte but 0 is true.
struct BitCast {
  static constexpr Signature kSignature{.name = "bit_cast"};
  ElementType to = ElementType::kFloat32;

  void fields(Fields& field) { field("to", to); }
  Types infer(const Operands& operands) const;
};

// (x, condition): x. Unless x is empty, running it is an error if any of the condition's bools is false. It guards the
// indices and other data that a model gives to an operator, where the operators that use them would not object.
struct Require {
  static constexpr Signature kSignature{.name = "require", .required = 2, .most = 2};
  std::string message;

  void fields(Fields& field) { field("message", message); }
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
