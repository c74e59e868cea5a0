// Which OpenCL kernel runs which operator, and the constants that they read.
#pragma once

#include "runtime/devices/gpu/opencl/programs.h"

namespace mxflow::runtime::opencl {

struct Settings {
  bool uses_half = false;
  // These two are for tests: every node that can runs on the device, and see CommandQueue.
  bool takes_light_nodes = false;
  bool isolates_tensors = false;
};

// The programs must outlive it.
std::unique_ptr<Coprocessor> make_coprocessor(const Programs& programs, const Settings& settings);

}  // namespace mxflow::runtime::opencl
