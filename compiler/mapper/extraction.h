// Cutting models into partitions for the accelerator, and what is left for the CPU.
#pragma once

#include "dfp-format/graph/program.h"

namespace mxflow::mapper {

// The partitions still have float weights, and no placements.
dfp::Mapping cut_models(std::span<const ir::Graph> models);

}  // namespace mxflow::mapper
