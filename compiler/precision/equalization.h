// Evening out the channels of layers' inputs, which are to share one set of levels.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include "compiler/precision/channels.h"

namespace mxflow::precision {

struct MeasuredLayer {
  ir::Node* node;  // It can take bytes.
  const ChannelStatistics* input;
};

// Divides channels by powers of two, and multiplies the weights that read them, so the results stay the same. The
// division goes into the weights of the layer that makes the channel, if all between them lets it through.
void equalize(ir::Graph& graph, llvm::ArrayRef<MeasuredLayer> layers);

}  // namespace mxflow::precision
