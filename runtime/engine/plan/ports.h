// A model's inputs and outputs as users see them.
#pragma once

#include <span>

#include "dfp-format/graph/graph.h"
#include "mxflow/runtime.h"

namespace mxflow::runtime {

ModelInfo describe_ports(const ir::Graph& model);

// Whether the port takes a tensor of that shape.
bool fits(const Port& port, std::span<const int64_t> shape);

// Throws, naming the input, unless the tensors fit the ports. Allocates nothing if they do.
void check_inputs(const ModelInfo& model, std::span<const TensorView> inputs);

}  // namespace mxflow::runtime
