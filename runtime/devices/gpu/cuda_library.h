// What libmxflow_cuda.so offers the runtime that loads it.
#pragma once

#include <vector>

#include "runtime/devices/gpu/backend.h"

namespace mxflow::runtime::gpu {

// Its functions throw Error.
struct CudaLibrary {
  // It changes with this header and with those that it includes, so that no runtime takes another build's library.
  static constexpr const char* kEntry = "mxflow_cuda_library_1";

  struct Gpu {
    std::string detail;
    std::string problem;  // Why it cannot be used, if it cannot.
  };

  // Throws if there is none.
  std::vector<Gpu> (*list)();
  // Of one that has no problem.
  std::unique_ptr<Backend> (*open)(size_t index);
};

}  // namespace mxflow::runtime::gpu
