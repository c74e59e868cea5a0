// Converting between floats and the integers that stand for them, with scales and zero points that are operands.
#pragma once

#include "dfp-format/core/ops/elementwise.h"

namespace mxflow::dfp {

// Which scale an element of x takes. A scale of rank 0, or a list of one, serves all of x. Any other is, if
// `block_size` is 0, a list with one for each index along `axis`. Otherwise it has x's shape, but along `axis` one
// element for each run of `block_size`, of which the last may be short.
// A zero point has its scale's shape, but that a single one may have rank 0 or 1. An absent one is 0.
struct Granularity {
  int64_t axis = 0;
  int64_t block_size = 0;

  void fields(Fields& field) {
    field("axis", axis);
    field("block_size", block_size);
  }
};

// (x, scale, zero point?) -> x / scale, rounded to their one floating type and then to the nearest integer, ties to
// even, plus the zero point, and clamped to the range of `to`. That is an integer type of up to 32 bits, and the zero
// point's. A quotient of NaN gives the lowest level.
struct Quantize {
  static constexpr Signature kSignature{.name = "quantize", .required = 2, .most = 3};
  ElementType to = ElementType::kUint8;
  Granularity granularity;
  // It is there only for the sake of integer products, so a device that computes those in floats may leave it out.
  bool is_optional = false;

  void fields(Fields& field) {
    field("to", to);
    granularity.fields(field);
    field("optional", is_optional);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// (x, scale, zero point?) -> (x - zero point) * scale, of the scale's floating type. x and the zero point have one
// integer type of up to 32 bits, and their difference is exact.
struct Dequantize {
  static constexpr Signature kSignature{.name = "dequantize", .required = 2, .most = 3};
  Granularity granularity;

  void fields(Fields& field) { granularity.fields(field); }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// (x) -> (scale, zero point), of rank 0: the levels of uint8 that span 0 and all elements of the float32 x. The scale
// is 1 if those are all 0, and NaN if one is.
struct DynamicRange {
  static constexpr Signature kSignature{.name = "dynamic_range"};

  // From the least and the greatest of those.
  static std::pair<float, uint8_t> levels(float low, float high);
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// What a `quantize` of float32 to bytes and the `dequantize` that undoes it do together.
Unary snap_like(ElementType bytes, float scale, int64_t zero_point);

// Whether a scale or zero point of this type surely serves a whole tensor.
bool is_per_tensor(const TensorType& parameter);

}  // namespace mxflow::dfp
