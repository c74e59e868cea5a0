// Turning a picture into a model's input: its layout, size, channels and scale.
#pragma once

#include <vector>

#include "mxflow/runtime.h"
#include "tools/inputs/picture.h"

namespace mxflow::tools {

enum class Fit {
  kStretch,    // To the size, whatever the proportions.
  kLetterbox,  // The whole picture, centred on grey.
  kCrop,       // The largest centred part that has the proportions.
};

struct PictureOptions {
  // One value, or one for each channel in the input's order. Empty stands for 0 and for 255.
  std::vector<double> mean;
  std::vector<double> deviation;
  bool bgr = false;
  Fit fit = Fit::kStretch;

  bool operator==(const PictureOptions&) const = default;
};

// The port's shape is NCHW, NHWC, CHW or HWC, with 1 or 3 channels. An open height and width take the picture's, and
// if only one is open it keeps the picture's proportions. A batch repeats the picture.
Tensor preprocess(const Picture& picture, const Port& port, const PictureOptions& options);

}  // namespace mxflow::tools
