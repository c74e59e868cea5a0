// The host's graph for a DFP from the vendor's compiler, of which only the driver knows the ports.
#pragma once

#include "dfp-format/graph/graph.h"
#include "runtime/devices/mxa/context.h"

namespace mxflow::runtime {

// The ports are named input_0, output_0 and so on. Each is [1, height, width, channels], with z before the channels
// if it is not 1. They are float32, but for an input that travels as uint8.
ir::Graph vendor_graph(std::string name, size_t graph, const Context& context);

}  // namespace mxflow::runtime
