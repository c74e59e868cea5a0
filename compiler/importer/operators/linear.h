// What the files of matrix operators share.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// An input that must be a matrix, transposed if the attribute named `transposed` says so.
Value* gemm_matrix(NodeContext& node, size_t index, std::string_view transposed);

// It has a file of its own.
void import_inverse(NodeContext& node);

}  // namespace mxflow::importer
