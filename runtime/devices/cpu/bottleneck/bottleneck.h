// A convolution, a depthwise one and perhaps a pointwise one as one kernel: the inverted bottleneck of MobileNets.
#pragma once

#include "runtime/devices/cpu/bottleneck/division.h"
#include "runtime/devices/cpu/rows/pipeline.h"

namespace mxflow::runtime::cpu {

// The first stages of a list: the expansion, the depthwise convolution, and then the rest.
struct Bottleneck {
  std::span<const Stage> stages;
  // Squeeze-and-excite, or nothing: a mean over the picture, the layers that make a gate of it, and the multiplication.
  std::span<const Stage> gate;
  bool projects = false;  // Whether the last stage is a pointwise convolution. It is, after a gate.
  Division division;
};

// Whether a stage with that first call could be part of one, beside those that `may_join` accepts.
bool may_be_in_bottleneck(const Call& head);
// Nothing unless the stages begin with one that gains by running as one kernel.
std::optional<Bottleneck> find_bottleneck(std::span<const Stage> stages, const StageKernels& device, int threads);
std::optional<Kernel> make_bottleneck_kernel(const Bottleneck& bottleneck, const StageKernels& device, int threads);

}  // namespace mxflow::runtime::cpu
