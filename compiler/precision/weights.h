// The layers that have float32 weights, and those weights in fewer bits.
#pragma once

#include "dfp-format/graph/graph.h"
#include "mxflow/compiler.h"

namespace mxflow::precision {

// Those whose weights can have that precision, nested ones too, in running order.
std::vector<ir::Node*> layers_of(ir::Graph& graph, Precision precision);

struct NarrowWeights {
  dfp::TensorPtr values;
  dfp::TensorPtr scales;  // For int8, by output channel.
  std::string fault;      // Why they must stay float32, if they must.
};

NarrowWeights narrow_weights(const ir::Node& layer, Precision precision);

// The layer may be replaced.
void use_weights(ir::Graph& graph, ir::Node& layer, const NarrowWeights& weights);

// The model with its 16-bit constants widened, so that their layers can be given other weights.
ir::Graph with_float32_weights(ir::Graph model);

}  // namespace mxflow::precision
