// Converting an ONNX graph: its ports, initializers and nodes.
#pragma once

#include "compiler/importer/external_data.h"
#include "compiler/ir/graph.h"

namespace onnx {
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace mxflow::importer {

// A node without a name goes by that of its first output.
dfp::Origin origin_of(const onnx::NodeProto& node);

// Fills an empty `graph`. Every operator must be in the operator table. Tensors are freed from `proto` as they are
// converted, so the weights are never in memory twice.
void read_graph(onnx::GraphProto& proto, int64_t opset, ExternalData& external, ir::Graph& graph);

}  // namespace mxflow::importer
