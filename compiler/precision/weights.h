// The layers that have float32 weights, and those weights in fewer bits.
#pragma once

#include "compiler/ir/blocked_matrix.h"
#include "mxflow/compiler.h"

namespace mxflow::precision {

// Those whose weights can have that precision, nested ones too, in running order.
std::vector<ir::Node*> layers_of(ir::Graph& graph, Precision precision);

struct NarrowWeights {
  dfp::TensorPtr values;
  dfp::TensorPtr scales;                    // For int8, by output channel.
  std::optional<ir::BlockedMatrix> blocks;  // In place of those two.
  std::vector<double> shift;                // Unless it is empty, for each output channel: what its bias must grow by.
  double error = 0;                         // As PrecisionReport::weight_error.
  std::string fault;                        // Why they must stay float32, if they must.
};

NarrowWeights narrow_weights(const ir::Node& layer, Precision precision);

// The layer may be replaced.
void use_weights(ir::Graph& graph, ir::Node& layer, const NarrowWeights& weights);

// Lets each product that can do so compute in its weights' kind of number.
void allow_narrow_arithmetic(ir::Graph& graph);

// The model with its 16-bit constants widened, so that their layers can be given other weights.
ir::Graph with_float32_weights(ir::Graph model);

}  // namespace mxflow::precision
