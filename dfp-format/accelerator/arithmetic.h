// Rewriting a partition's graph so that a float32 device computes what the accelerator would.
#pragma once

#include "dfp-format/core/program.h"

namespace mxflow::mxa {

// Replaces a layer's float weights by integers of that many bits, with one scale for each output channel.
void quantize_weights(dfp::Model& graph, dfp::ValueId weights, int bits);

// Replaces each `dequantize` by the float constant that it gives, which is computed when it is read. Reading throws if
// an integer needs more bits than `bits_of` gives for the constant.
void expand_weights(dfp::Model& graph, const std::function<int(dfp::ValueId)>& bits_of);

// Rounds the inputs, and the results of each layer, to group BF16. The rounded values keep the ids.
void round_feature_maps(dfp::Model& graph);

}  // namespace mxflow::mxa
