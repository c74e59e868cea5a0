// Operators that depend on the order of the elements along an axis, or put them in one.
//
// In the order of values, -0 equals 0, and every NaN equals every other and is greater than all numbers.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (x, k) -> int64, of x's shape with k in place of `axis`: the indices along it of the k greatest elements, greatest
// first, or of the k least, least first. Of equal elements, the lower index comes first. x is numeric, and k is one
// integer, at most the axis's size.
struct TopIndices {
  static constexpr Signature kSignature{.name = "top_indices", .required = 2, .most = 2, .shape_operands = 0b10};
  int64_t axis = -1;
  bool least = false;

  void fields(Fields& field) {
    field("axis", axis);
    field("least", least);
  }
  Types infer(const Operands& operands) const;
};

// (x) -> (firsts, groups, sizes, count). Groups the n slices of x along `axis` that are equal, and numbers the groups
// by their first slice's index or, if `sorted`, by its elements in lexicographic order. The results are int64:
//   firsts [n]: each group's first index, and then 0s.    sizes [n]: how many slices each group has, and then 0s.
//   groups [n]: each slice's group.                       count [1]: how many groups there are.
struct Unique {
  static constexpr Signature kSignature{.name = "unique"};
  int64_t axis = 0;
  bool sorted = false;

  void fields(Fields& field) {
    field("axis", axis);
    field("sorted", sorted);
  }
  Types infer(const Operands& operands) const;
};

// (x, keys), both int64 -> int64: where each element of x stands in the list of keys, or -1. The keys must rise.
struct Search {
  static constexpr Signature kSignature{.name = "search", .required = 2, .most = 2};
  Types infer(const Operands& operands) const;
};

// (x, axis), of a numeric type: each element becomes the sum, or the product, of itself and those before it along the
// axis, which is one integer. Integers wrap around.
struct Cumulate {
  static constexpr Signature kSignature{.name = "cumulate", .required = 2, .most = 2, .shape_operands = 0b10};
  bool product = false;
  bool exclusive = false;  // Leaves out the element itself.
  bool reverse = false;    // Takes those after it.

  void fields(Fields& field) {
    field("product", product);
    field("exclusive", exclusive);
    field("reverse", reverse);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
