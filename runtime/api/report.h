// Describing a program, and its mapping onto the accelerator.
#pragma once

#include "dfp-format/graph/program.h"
#include "mxflow/report.h"

namespace mxflow::runtime {

ProgramReport make_report(const dfp::Program& program);

}  // namespace mxflow::runtime
