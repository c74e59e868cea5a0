// The streams of the devices that compute on the host's CPU, which differ only in their kernels.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/engine/kernel_library.h"

namespace mxflow::runtime {

std::unique_ptr<Executable> make_host_executable(const dfp::Model& model, std::unique_ptr<KernelLibrary> library);

}  // namespace mxflow::runtime
