// Operators on a picture's file, which is a uint8 list: JPEG, PNG, BMP, TIFF, WebP, JPEG 2000 or PNM.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// (file) -> int64[2]: its height and width.
struct MeasurePicture {
  static constexpr Signature kSignature{.name = "measure_picture"};
  Types infer(const Operands& operands) const;
};

// (file, sizes) -> uint8[height, width, 3]: red, green and blue, as they are stored. The sizes must be the file's.
struct DecodePicture {
  static constexpr Signature kSignature{.name = "decode_picture", .required = 2, .most = 2, .shape_operands = 0b10};
  Types infer(const Operands& operands) const;
};

}  // namespace mxflow::dfp
