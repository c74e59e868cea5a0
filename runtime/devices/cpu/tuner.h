// Choosing each layer's method by timing whole frames, in which weights and tensors come from where they will in use.
#pragma once

#include "runtime/devices/device.h"

namespace mxflow::runtime::cpu {

struct Tuned {
  ir::Tuning tuning;    // Without methods, unless the frames were faster by them.
  double speed_up = 1;  // Over the cost model's choices.
};

// `device` is a cpu device, and `cpu` its cpu_key. No size of an input may be open but the first, which is then 1.
Tuned tune(const ir::Graph& model, const Device& device, const std::string& cpu, int threads);
// For the device that sessions get.
Tuned tune(const ir::Graph& model);

}  // namespace mxflow::runtime::cpu
