// What Gemm shares with its quantised form.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// An input that must be a matrix, transposed if the attribute named `transposed` says so.
Value* gemm_matrix(NodeContext& node, size_t index, std::string_view transposed);

}  // namespace mxflow::importer
