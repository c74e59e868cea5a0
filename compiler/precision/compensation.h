// Rounding a layer's weights to bytes so that their errors cancel on inputs like the samples.
#pragma once

#include "compiler/precision/channels.h"
#include "compiler/precision/weights.h"

namespace mxflow::precision {

// Rounds them again, with the same scales, and gives them the shift that puts the mean of each output right.
void compensate(const ir::Node& layer, const ChannelStatistics& input, NarrowWeights& weights);

}  // namespace mxflow::precision
