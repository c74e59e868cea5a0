// Rewriting a partition's graph so that a float32 device computes what the accelerator would.
#pragma once

#include "dfp-format/graph/program.h"

namespace mxflow::mxa {

// The nodes of a partition that are layers, in their order.
std::vector<ir::Node*> layers_of(ir::Graph& graph);

// Replaces a layer's float weights by integers of that many bits, with one scale for each output channel.
void quantize_weights(ir::Graph& graph, ir::Node& layer, int bits);

// Replaces each `dequantize` by the float constant that it gives, which is computed when it is read. Reading throws if
// an integer needs more bits than `bits` has for a layer that uses it.
void expand_weights(ir::Graph& graph, std::span<const int> bits);

// Rounds the inputs, and the results of each layer, to group BF16.
void round_feature_maps(ir::Graph& graph);

}  // namespace mxflow::mxa
