// Convolution, its transpose, the matrix product and the determinant.
#pragma once

#include "dfp-format/core/ops/window.h"

namespace mxflow::dfp {

// (x [batch, spatial..., channels], weights [kernel..., channels / groups, output channels], bias? [output channels]),
// of one numeric type. Any number of spatial axes. Group g makes the g-th run of output channels. Integers wrap around.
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

// (x, weights, bias?), laid out as for Conv, of one floating type. Along each spatial axis, tap t of input i adds to
// output i * stride - pad_begin + t * dilation, if there is one. An output that nothing adds to is the bias.
// Before the pads crop it, an axis has (input - 1) * stride + (kernel - 1) * dilation + 1 + output_padding outputs.
// "Same" padding crops that to `sizes`, or without those to input * stride. If it is too short, it grows at its end.
struct ConvTranspose {
  static constexpr Signature kSignature{.name = "conv_transpose", .required = 2, .most = 3};
  Window window;
  int64_t groups = 1;
  Ints output_padding;  // Empty for zeros.
  Ints sizes;           // Only with "same" padding.

  void fields(Fields& field) {
    window.fields(field);
    field("groups", groups);
    field("output_padding", output_padding);
    field("sizes", sizes);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // The axes of the convolution that this is the transpose of: their `input` is the result's size, and their `output`
  // is x's. Needs static operands.
  std::vector<WindowAxis> axes(const Operands& operands) const;
};

// (columns [batch, channels * taps, positions], image, kernel) -> [batch, channels, image...]. The two lists hold
// spatial sizes. As the kernel slides over the image, each of its taps at each position adds one element of the
// columns to the place under it. Taps and positions count in row-major order. Any element type; bools add as "or".
struct Col2Im {
  static constexpr Signature kSignature{.name = "col2im", .required = 3, .most = 3, .shape_operands = 0b110};
  Window window;

  void fields(Fields& field) { window.fields(field); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // Needs known shape operands.
  std::vector<WindowAxis> axes(const Operands& operands) const;
};

// (a, b), of one numeric type, as numpy.matmul: leading axes broadcast, and either operand may be a vector.
struct MatMul {
  static constexpr Signature kSignature{.name = "matmul", .required = 2, .most = 2};
  // Where b is a constant that is widened from bfloat16, a device may first round a to that type.
  bool may_round_input = false;

  void fields(Fields& field) { field("may_round_input", may_round_input); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// (x [batch..., n, n]) -> [batch...], of a floating type. The determinant of an empty matrix is 1.
struct Determinant {
  static constexpr Signature kSignature{.name = "determinant"};
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
