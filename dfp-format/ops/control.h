// Operators that hold regions.
#pragma once

#include "dfp-format/op.h"

namespace mxflow::dfp {

// Runs its region once, and gives the region's results. The region has no arguments: its nodes use outer values
// directly. It marks nodes that are worth running as one kernel; a device without such a kernel runs them one by one.
struct Fused {
  static constexpr Signature kSignature{.name = "fused", .required = 0, .most = 0, .regions = 1};
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
