// Converting a model's outermost graph between the inputs and outputs that the user chose.
#pragma once

#include "compiler/importer/graph_proto.h"
#include "mxflow/compiler.h"

namespace mxflow::importer {

// Fills an empty `graph`. Of the options, it reads those on inputs and outputs.
// Returns what the model declares of each output's shape.
std::vector<ir::DeclaredShape> read_between_ports(ModelReader& model, const CompileOptions& options, ir::Graph& graph);

}  // namespace mxflow::importer
