// Operators that decide what runs.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// Runs its region once, and gives the region's results. The region has no arguments: its nodes use outer values
// directly. It marks nodes that are worth running as one kernel; a device without such a kernel runs them one by one.
struct Fused {
  static constexpr Signature kSignature{.name = "fused", .required = 0, .most = 0, .regions = 1};
  Types infer(const Operands& operands) const;
};

// (condition), one bool. Runs the first region if it is true and otherwise the second, and gives that one's results.
// The regions have no arguments. Their results agree in number and element types, unless one of them has none: that
// one must `fail`.
struct If {
  static constexpr Signature kSignature{.name = "if", .regions = 2};
  Types infer(const Operands& operands) const;
};

// (limit, condition, carried...) -> (carried..., stacked...). The limit is one int64, and the condition one bool.
// The region takes (iteration, carried...), where the first is an int64 scalar from 0, and gives (condition,
// carried..., rows...). It runs while the condition is true, at most `limit` times. A carried value may change its
// shape. Each stacked result holds one of the rows from every iteration, along a new first axis. After no iteration,
// the open sizes in its stored type count as 0, and an open rank as 1.
struct Loop {
  static constexpr Signature kSignature{.name = "loop", .required = 2, .most = kVariadic, .regions = 1};
  static constexpr size_t kFirstCarried = 2;
  Types infer(const Operands& operands) const;
};

// No operands and no results: running it is an error. It stands for a branch that cannot work with the shapes that the
// compiler knew.
struct Fail {
  static constexpr Signature kSignature{.name = "fail", .required = 0, .most = 0};
  std::string message;

  void fields(Fields& field) { field("message", message); }
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
