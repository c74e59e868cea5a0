// Convolution and the matrix product.
#pragma once

#include "dfp-format/ops/window.h"

namespace mxflow::dfp {

// (x [batch, spatial..., channels], weights [kernel..., channels / groups, output channels], bias? [output channels]),
// of one floating type. Any number of spatial axes. Group g makes the g-th run of output channels.
struct Conv {
  static constexpr Signature kSignature{.name = "conv", .required = 2, .most = 3};
  Window window;
  int64_t groups = 1;

  void fields(Fields& field) {
    window.fields(field);
    field("groups", groups);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // Needs static operands.
  std::vector<WindowAxis> axes(const Operands& operands) const;
};

// (a, b), of one numeric type, as numpy.matmul: leading axes broadcast, and either operand may be a vector.
struct MatMul {
  static constexpr Signature kSignature{.name = "matmul", .required = 2, .most = 2};
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
