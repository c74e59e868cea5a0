// A GPU as a device. The CPU runs what it declines.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/gpu/coprocessor.h"

namespace mxflow::runtime::gpu {

// The programs must outlive the device and all that it prepares.
std::unique_ptr<Device> make_device(std::string name, const Programs& programs, const Settings& settings);

// The N of a name such as "cuda:N", or 0 without one. Throws unless it is one of `all`, and can be used.
size_t index_among(const std::vector<DeviceInfo>& all, std::string_view name, std::string_view family);

}  // namespace mxflow::runtime::gpu
