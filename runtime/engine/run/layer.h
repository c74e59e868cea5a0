// Describing a planned step for profiles.
#pragma once

#include "runtime/engine/plan/segment.h"
#include "runtime/engine/plan/shaper.h"

namespace mxflow::runtime {

// The values must be those of the step's frame.
Layer describe_layer(const Step& step, const Schedule& schedule, const KnownValues& values);

}  // namespace mxflow::runtime
