// An NVIDIA GPU, through the library in cuda/, which is loaded when it is first asked for.
#pragma once

#include "runtime/devices/gpu/cuda_library.h"
#include "runtime/devices/gpu/gpu_device.h"

namespace mxflow::runtime::gpu {

// `options.device` is "cuda" or "cuda:N".
OpenDevice open_cuda(const SessionOptions& options);
std::vector<DeviceInfo> list_cuda();

// They stay until the process ends.
const Programs& cuda_programs(size_t index, bool with_half);
inline constexpr Tuning kCudaTuning{.lanes = 4, .group_items = 256, .tile = {4, 1, 16, 16, 16}};

}  // namespace mxflow::runtime::gpu
