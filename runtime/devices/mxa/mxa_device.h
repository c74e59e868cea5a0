// The accelerator, behind a driver. What it does not take runs on the cpu device's kernels, in the same frame.
#pragma once

#include "runtime/devices/device.h"
#include "runtime/devices/mxa/driver.h"
#include "runtime/devices/mxa/vendor_dfp.h"

namespace mxflow::runtime {

// These lock modules, and download what model `options.model` needs. `options.device` may name the modules after a
// colon, as in "mxa:0,2". `options.threads` is not 0.
std::unique_ptr<Device> open_accelerator(std::string name, const std::string& driver_path, const dfp::Program& program,
                                         const SessionOptions& options);
std::unique_ptr<Device> open_vendor_dfp(std::string name, const std::string& driver_path, const VendorDfp& vendor,
                                        const SessionOptions& options);

}  // namespace mxflow::runtime
