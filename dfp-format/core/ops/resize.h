// Resampling a tensor to another size.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// These follow ONNX's Resize, name for name.
enum class ResizeMode { kNearest, kLinear, kCubic };
constexpr auto names_of(ResizeMode) { return std::array{"nearest", "linear", "cubic"}; }

enum class Coordinates {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixelForNn,
  kTfCropAndResize,
};
constexpr auto names_of(Coordinates) {
  return std::array{"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};
}

// kLegacy is the rounding of opsets before 11: down along an axis that grows, and up along one that shrinks.
enum class Rounding { kRoundPreferFloor, kRoundPreferCeil, kFloor, kCeil, kLegacy };
constexpr auto names_of(Rounding) {
  return std::array{"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "legacy"};
}

enum class AspectRatio { kStretch, kNotLarger, kNotSmaller };
constexpr auto names_of(AspectRatio) { return std::array{"stretch", "not_larger", "not_smaller"}; }

struct ResizeAxis {
  int64_t input = 0;
  int64_t output = 0;
  float scale = 1;
  float roi_start = 0;
  float roi_end = 1;
};

// (x, roi?, scales?, sizes?), with either scales or sizes. An empty list counts as absent. The lists are for `axes`,
// or for every axis if that is empty. The roi is read only with tf_crop_and_resize.
struct Resize {
  static constexpr Signature kSignature{.name = "resize", .most = 4, .shape_operands = 0b1110};
  ResizeMode mode = ResizeMode::kNearest;
  Coordinates coordinates = Coordinates::kHalfPixel;
  Rounding rounding = Rounding::kRoundPreferFloor;
  AspectRatio aspect_ratio = AspectRatio::kStretch;
  Ints axes;
  float cubic_coefficient = -0.75F;
  float extrapolation_value = 0;
  bool exclude_outside = false;
  bool antialias = false;

  void fields(Fields& field) {
    field("mode", mode);
    field("coordinates", coordinates);
    field("rounding", rounding);
    field("aspect_ratio", aspect_ratio);
    field("axes", axes);
    field("cubic_coefficient", cubic_coefficient);
    field("extrapolation_value", extrapolation_value);
    field("exclude_outside", exclude_outside);
    field("antialias", antialias);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
  // One entry for every axis of x. Needs a static x and known shape operands.
  std::vector<ResizeAxis> geometry(const Operands& operands) const;
};

}  // namespace mxflow::dfp
