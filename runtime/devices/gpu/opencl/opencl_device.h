// A GPU, or any other OpenCL device. The CPU runs what it declines.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/gpu/opencl/coprocessor.h"

namespace mxflow::runtime::opencl {

// `options.device` is "opencl" or "opencl:N".
OpenDevice open(const SessionOptions& options);

// The programs must outlive the device and all that it prepares.
std::unique_ptr<Device> make_device(std::string name, const Programs& programs, const Settings& settings);

std::vector<DeviceInfo> list();

}  // namespace mxflow::runtime::opencl
