// Giving a compiled model fp16 or int8 weights, and measuring what that loses.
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

Lowered lower(const ir::Graph& model, Precision precision, const CalibrationOptions& calibration);

}  // namespace mxflow::precision
