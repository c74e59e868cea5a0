// Which GPU kernel runs which operator, and the constants that they read.
#pragma once

#include "runtime/devices/gpu/programs.h"

namespace mxflow::runtime::gpu {

struct Settings {
  bool uses_half = false;
  bool uses_tf32 = false;
  // These two are for tests: every node that can runs on the device, and see CommandQueue.
  bool takes_light_nodes = false;
  bool isolates_tensors = false;
};

// The programs must outlive it.
std::unique_ptr<Coprocessor> make_coprocessor(const Programs& programs, const Settings& settings);

}  // namespace mxflow::runtime::gpu
