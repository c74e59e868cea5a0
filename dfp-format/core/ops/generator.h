// Operators that make a tensor from a few numbers.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (start, limit, step), each one element of one numeric type: the list start + i * step, up to the limit and without
// it.
struct Range {
  static constexpr Signature kSignature{.name = "range", .required = 3, .most = 3, .shape_operands = 0b111};
  Types infer(const Operands& operands) const;
};

// A uniform number lies in [0, 1). A normal one has mean 0 and deviation 1.
enum class Distribution { kUniform, kNormal };
constexpr auto names_of(Distribution) { return std::array{"uniform", "normal"}; }

// (shape): random numbers of a floating type. They follow from `seed`, the stream's seed, and how often the node has
// run in that stream, and are the same on every device.
struct Random {
  static constexpr Signature kSignature{.name = "random", .shape_operands = 0b1, .is_random = true};
  Distribution distribution = Distribution::kUniform;
  ElementType element = ElementType::kFloat32;
  int64_t seed = 0;

  void fields(Fields& field) {
    field("distribution", distribution);
    field("element", element);
    field("seed", seed);
  }
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
