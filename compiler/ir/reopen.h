// Making a finished graph fit for the compiler's passes again.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// A copy that has its constants in memory and no fused groups. The symbols in `ones` get the size 1.
Graph reopen(const Graph& finished, std::span<const int64_t> ones = {});

}  // namespace mxflow::ir
