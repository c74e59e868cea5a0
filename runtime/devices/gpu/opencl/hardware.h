// The OpenCL devices that the system has.
#pragma once

#include <string>
#include <vector>

#include "runtime/devices/gpu/opencl/api.h"

namespace mxflow::runtime::opencl {

struct Hardware {
  std::string detail() const { return name + ", " + kind + (driver.empty() ? "" : ", driver " + driver); }

  cl_device_id id = nullptr;
  std::string name;
  std::string kind;  // "GPU", "integrated GPU", "CPU" or "accelerator".
  std::string driver;
  std::string identity;  // With the driver's version. Compiled kernels hold only for the same one.
  std::string problem;   // Why mxflow cannot use it, if it cannot.
  uint64_t memory_bytes = 0;
  uint64_t largest_buffer_bytes = 0;
  uint64_t local_bytes = 0;
  int64_t most_group_items = 1;
  int64_t compute_units = 1;
  int64_t float_lanes = 1;
  bool has_local_memory = false;  // Apart from its caches.
  bool has_half = false;
  bool can_divide_exactly = false;
};

// Those of all drivers: GPUs with memory of their own, then other GPUs, then the rest. Throws if there is none.
const std::vector<Hardware>& all_hardware();

}  // namespace mxflow::runtime::opencl
