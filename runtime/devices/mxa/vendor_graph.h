// The host's graph for a DFP from the vendor's compiler.
#pragma once

#include "dfp-format/graph/graph.h"
#include "runtime/devices/mxa/vendor_dfp.h"

namespace mxflow::runtime {

// The ports are named input_0, output_0 and so on. Each is [1, height, width, channels], with z before the channels
// if it is not 1. They are float32, but for an input that travels as uint8. Several models are NAME_0, NAME_1 and so
// on.
ir::Graph vendor_graph(const VendorDfp& vendor, size_t index);

}  // namespace mxflow::runtime
