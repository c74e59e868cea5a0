// Operators that read an image at places that data names, and the choice among overlapping boxes.
//
// Places are worked out in float32, or in float64 if they are given so. Pixel i has its centre at position i.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// `kNearest` gives a tie to the even pixel. `kCubic` is Keys's kernel with a = -0.75.
enum class Interpolation { kLinear, kNearest, kCubic };
constexpr auto names_of(Interpolation) { return std::array{"linear", "nearest", "cubic"}; }

// What a pixel outside the image holds: 0, the nearest one inside, or the image mirrored again and again. The mirrors
// stand on the outermost centres with GridCoordinates::kCenters, and otherwise on the edges.
enum class Outside { kZeros, kBorder, kReflection };
constexpr auto names_of(Outside) { return std::array{"zeros", "border", "reflection"}; }

// Whether -1 and 1 are the image's edges or the centres of its outermost pixels, or a coordinate is a position.
enum class GridCoordinates { kEdges, kCenters, kPixels };
constexpr auto names_of(GridCoordinates) { return std::array{"edges", "centers", "pixels"}; }

// (x [batch, spatial..., channels], grid [batch, any..., spatial axes]) -> [batch, any..., channels]: x interpolated at
// each point of the grid, whose first coordinate is for the last spatial axis. x has any type, and the result is
// converted to it by `convert_element`. The grid has a floating type. A coordinate of NaN lies outside with kZeros, and
// otherwise stands for the first pixel, as an infinite one does with reflection.
struct GridSample {
  static constexpr Signature kSignature{.name = "grid_sample", .required = 2, .most = 2};
  Interpolation interpolation = Interpolation::kLinear;
  Outside outside = Outside::kZeros;
  GridCoordinates coordinates = GridCoordinates::kEdges;

  void fields(Fields& field) {
    field("interpolation", interpolation);
    field("outside", outside);
    field("coordinates", coordinates);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// The next two take (x [batch, rows, columns, channels], boxes [n, 4], images [n]) -> [n, height, width, channels].
// x and the boxes have one floating type. A box is left, top, right and bottom, each times `scale`, and lies in the
// image of the batch that its int32 or int64 index names. It is cut into height by width equal bins. An index out of
// range or a box that is not finite is an error.

// A bin is the mean of linear samples at the centres of its equal parts. It has `samples` parts along each axis, or if
// that is 0, its size rounded up. A sample is 0 beyond one pixel from the outermost centres, and repeats the border
// up to there. A bin without samples is 0.
struct RoiAlign {
  static constexpr Signature kSignature{.name = "roi_align", .required = 3, .most = 3};
  int64_t height = 1;
  int64_t width = 1;
  float scale = 1;
  int64_t samples = 0;
  bool half_pixel = false;  // Moves the boxes by -0.5. Without it, a box is at least 1 high and wide.
  bool maximum = false;     // In place of the mean: the greatest of the four weighted pixels of any sample.

  void fields(Fields& field) {
    field("height", height);
    field("width", width);
    field("scale", scale);
    field("samples", samples);
    field("half_pixel", half_pixel);
    field("maximum", maximum);
  }
  Types infer(const Operands& operands) const;
};

// The corners round to pixels, halves away from 0. The box includes them, and has one pixel at least. A bin is the
// maximum of the pixels that it touches, as for Pool, or 0 if none of them is in the image.
struct RoiPool {
  static constexpr Signature kSignature{.name = "roi_pool", .required = 3, .most = 3};
  int64_t height = 1;
  int64_t width = 1;
  float scale = 1;

  void fields(Fields& field) {
    field("height", height);
    field("width", width);
    field("scale", scale);
  }
  Types infer(const Operands& operands) const;
};

// (boxes [batch, n, 4], scores [batch, classes, n], limit, overlap, threshold?) ->
// (chosen int64[batch * classes * clamp(limit, 0, n)], count int64[1]). The limit is one int64, the last two operands
// one element each, and all else float32. A box is two opposite corners, one after the other.
// For each image and class in turn, it visits the boxes by falling score, and equal ones by rising index. It skips
// scores that are NaN or not above the threshold. It keeps a box unless its intersection over union with a kept one
// exceeds `overlap`, which must lie in [0, 1], and stops at `limit` boxes.
// The first `count` of `chosen` are the flat indices of the kept scores, in that order. The others are 0.
struct NonMaxSuppression {
  static constexpr Signature kSignature{
      .name = "non_max_suppression", .required = 4, .most = 5, .shape_operands = 0b100};
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
