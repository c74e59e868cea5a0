// Turning the outer values that a region reads into arguments of its own.
#pragma once

#include "dfp-format/core/model.h"

namespace mxflow::runtime {

// Adds an argument to the region for each value from outside that it or a region within it reads, constants apart, and
// puts that in the value's place. Returns the outer values, in the order of the new arguments.
std::vector<dfp::ValueId> capture_outer_values(dfp::Model& model, dfp::Region& region);

}  // namespace mxflow::runtime
