// The table of devices.
#pragma once

#include "runtime/api/contents.h"
#include "runtime/devices/device.h"

namespace mxflow::runtime {

// "auto" picks the best device at hand. Throws, with a list of the devices, for an unknown name.
OpenDevice open_device(const Contents& contents, const SessionOptions& options);

}  // namespace mxflow::runtime
