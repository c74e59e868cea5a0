// Reading a folder of samples for calibration.
#pragma once

#include "mxflow/compiler.h"
#include "tools/inputs/preprocess.h"

namespace mxflow::tools {

// Pictures and .npy files are for a model's only input, and an .npz file has an array for each. An array may leave out
// a batch of 1, or stack several samples in its place.
std::vector<Sample> read_samples(const std::string& folder, const ModelInfo& model, const PictureOptions& options);

}  // namespace mxflow::tools
