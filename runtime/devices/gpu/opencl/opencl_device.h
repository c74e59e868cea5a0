// A GPU, or any other OpenCL device.
#pragma once

#include "runtime/devices/gpu/gpu_device.h"

namespace mxflow::runtime::opencl {

// `options.device` is "opencl" or "opencl:N".
OpenDevice open(const SessionOptions& options);

std::vector<DeviceInfo> list();

}  // namespace mxflow::runtime::opencl
