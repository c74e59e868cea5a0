// Running a model on the CPU while compiling it.
#pragma once

#include "dfp-format/graph/graph.h"
#include "mxflow/runtime.h"

namespace mxflow {

// On all cores.
std::unique_ptr<Stream> open_trial_stream(const ir::Graph& model);

}  // namespace mxflow
