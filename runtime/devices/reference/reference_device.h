// The device that runs every node by itself on the reference kernels.
#pragma once

#include "runtime/devices/device.h"

namespace mxflow::runtime {

std::unique_ptr<Device> make_reference_device();

}  // namespace mxflow::runtime
