// Describing a planned step for profiles.
#pragma once

#include "runtime/engine/plan/planner.h"

namespace mxflow::runtime {

// The table must hold the slots of the step's frame.
Layer describe_layer(const Step& step, const Schedule& schedule, const SlotTable& table);

}  // namespace mxflow::runtime
