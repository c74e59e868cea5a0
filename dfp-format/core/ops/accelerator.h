// The operators that join a model to the accelerator, and to its arithmetic.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (x...), all float32: runs a partition of the program on the accelerator, and gives its float32 results.
struct Offload {
  static constexpr Signature kSignature{.name = "offload", .most = kVariadic};
  int64_t partition = 0;
  Ints shapes;  // For each result, its rank and then its sizes.

  void fields(Fields& field) {
    field("partition", partition);
    field("shapes", shapes);
  }
  Types infer(const Operands& operands) const;
  // Appends a result of that shape.
  void add_result(const Ints& sizes);
};

// (x), float32: what is left of x in the accelerator's group BF16, where each run of 8 along the last axis shares an
// exponent. accelerator/wire.h has the arithmetic.
struct RoundGroups {
  static constexpr Signature kSignature{.name = "round_groups"};
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
