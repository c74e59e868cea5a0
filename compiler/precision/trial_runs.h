// Running a model on the CPU while compiling it.
#pragma once

#include "dfp-format/core/model.h"
#include "mxflow/runtime.h"

namespace mxflow {

// On all cores.
std::unique_ptr<Stream> open_trial_stream(const dfp::Model& model);

}  // namespace mxflow
