// Operators that scale their operand by its own statistics.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (x, scale?, bias?), of one floating type, gives x's type: d / sqrt(mean(d * d) + epsilon) * scale + bias, where
// d = x - mean(x). The means run over all the axes from `axis` on, and have at least the range and digits of float32.
// The scale and the bias broadcast to x's shape, along any of its axes.
struct LayerNorm {
  static constexpr Signature kSignature{.name = "layer_norm", .most = 3};
  int64_t axis = -1;
  float epsilon = 0;
  bool rms = false;  // d = x, which makes it RMS normalisation.

  void fields(Fields& field) {
    field("axis", axis);
    field("epsilon", epsilon);
    field("rms", rms);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
