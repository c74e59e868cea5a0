// The shapes of a model's inputs, from its file.
#pragma once

#include <string>
#include <unordered_map>

#include "dfp-format/core/tensor_type.h"

namespace mxflow::provider {

using InputShapes = std::unordered_map<std::string, dfp::Dims>;

// A subgraph does not show which outer values are the model's inputs, whose sizes are sure. Without them a branch of a
// merged decoder has an open number of heads, and its attention is not recognised. Empty unless it is an ONNX file.
InputShapes read_input_shapes(const std::string& path);

}  // namespace mxflow::provider
