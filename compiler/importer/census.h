// Looking over a model's nodes before any is converted.
#pragma once

#include "compiler/importer/functions.h"

namespace mxflow::importer {

// Those of subgraphs count too.
size_t count_nodes(const onnx::GraphProto& graph);

// And those of a function for each of its calls. Throws if that makes too many.
int64_t count_unfolded_nodes(const onnx::GraphProto& graph, const Functions& functions);

// Throws with a list of all operators that have no importer, among the needed nodes, their subgraphs, and the functions
// that they call.
void require_supported(const Needs& needs, const Functions& functions);

}  // namespace mxflow::importer
