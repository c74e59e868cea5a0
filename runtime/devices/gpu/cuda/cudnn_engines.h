// Choosing the engine that runs one of cuDNN's graphs.
#pragma once

#include <optional>
#include <variant>

#include "runtime/devices/gpu/cuda/cudnn_graphs.h"

namespace mxflow::runtime::cuda {

// The GPU to plan for: a handle, or a descriptor of its properties, with which it need not be there.
using CudnnTarget = std::variant<cudnnContext*, CudnnDescriptor>;

struct CudnnPlan {
  CudnnDescriptor descriptor;
  size_t workspace_bytes = 0;
  bool uses_tensor_cores = false;
  bool is_compiled = false;
};

// The first in cuDNN's ranking that is accurate, repeats its results and keeps to the graph's rules. Nothing is timed,
// so the choice is the same in every process.
std::optional<CudnnPlan> choose_engine(const CudnnApi& api, const CudnnTarget& target, const CudnnGraph& graph);

}  // namespace mxflow::runtime::cuda
