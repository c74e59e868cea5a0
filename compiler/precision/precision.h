// Giving a compiled model narrower weights, and measuring what that loses.
#pragma once

#include "dfp-format/graph/graph.h"
#include "mxflow/compiler.h"

namespace mxflow::precision {

// Throws if the options contradict each other.
void check_options(const CompileOptions& options);

struct Lowered {
  ir::Graph graph;
  PrecisionReport report;
};

// `calibration` takes the place of the options' own.
Lowered lower(const ir::Graph& model, const CompileOptions& options, const CalibrationOptions& calibration);

}  // namespace mxflow::precision
