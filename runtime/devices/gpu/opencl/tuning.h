// Choosing the sizes of tiles and work-groups, from a device's limits and a short race.
#pragma once

#include "runtime/devices/gpu/opencl/context.h"
#include "runtime/devices/gpu/programs.h"

namespace mxflow::runtime::opencl {

// Those that are worth trying and that the device has room for.
std::vector<gpu::Tuning> candidates_for(const Hardware& hardware);

// From the disk cache if it is there.
gpu::Tuning tune(const Context& context);

// All that the outcome of `tune` depends on.
std::string tuning_key(const Hardware& hardware);

}  // namespace mxflow::runtime::opencl
