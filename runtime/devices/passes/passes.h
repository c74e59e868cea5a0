// The passes that depend on the device, and so run when a model is loaded. Each lives in the file of its name.
#pragma once

#include <functional>

#include "dfp-format/graph/graph.h"

namespace mxflow::runtime {

// Is asked about an integer product of the graph that is being rewritten.
using PrefersFloats = std::function<bool(const ir::Node& product)>;

// A copy of the graph after the passes below, of which each is verified. `choose` sees the graph with its weights
// widened.
ir::Graph adapt_to_device(const ir::Graph& stored, const std::function<PrefersFloats(const ir::Graph&)>& choose);

// Replaces each `cast` or `dequantize` of constants to float32, and the reshapes, transposes and arithmetic with
// constants after it, by a constant that is computed when it is read.
void widen_weights(ir::Graph& graph);

// Computes an integer product in float32, if its weights are constant and its sums are only scaled by a constant. The
// graph loses its groups.
void use_float_products(ir::Graph& graph, const PrefersFloats& prefers_floats);

// What passes as bytes between nodes that compute in floats stays a float. It is rounded to the same levels, unless
// its `quantize` is optional. The graph loses its groups.
void keep_floats(ir::Graph& graph);

}  // namespace mxflow::runtime
