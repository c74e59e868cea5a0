// Counting what a compiled model holds and costs.
#pragma once

#include "dfp-format/core/model.h"
#include "mxflow/compiler.h"

namespace mxflow {

// Fills in all but `source_nodes`.
ModelSummary summarize(const dfp::Model& model);

}  // namespace mxflow
