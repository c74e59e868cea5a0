// Turning a DFP's model into IR again.
#pragma once

#include "compiler/ir/graph.h"

namespace mxflow::ir {

// Without its fused groups. The symbols in `ones` become a size of 1.
std::unique_ptr<Graph> restore(const dfp::Model& model, llvm::ArrayRef<int64_t> ones = {});

}  // namespace mxflow::ir
