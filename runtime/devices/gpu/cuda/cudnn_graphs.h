// Convolutions and attention as cuDNN's operations.
#pragma once

#include <optional>

#include "runtime/devices/gpu/cuda/cudnn_descriptor.h"
#include "runtime/devices/gpu/routines.h"

namespace mxflow::runtime::cuda {

// A tensor in the GPU's memory has its RoutineArgument as its id.
constexpr int64_t kCudnnScaleId = gpu::kRoutineArguments;  // A float on the host.
constexpr int64_t kCudnnAlignment = 32;                    // Of every tensor.

// The operations, and what their engine may do.
struct CudnnGraph {
  std::vector<CudnnDescriptor> operations;
  std::vector<int64_t> ids;  // Of the tensors that a run must be given.
  int64_t tensor_bytes = 0;  // Of those together.
  bool may_use_tensor_cores = false;
  bool may_compile = false;
  bool is_last_resort = false;  // The caller has nothing simpler to ask of cuDNN.
};

// None for what cuDNN cannot express, does badly, or is known to get wrong.
std::optional<CudnnGraph> describe(const CudnnApi& api, const gpu::ConvolutionShape& shape);
std::optional<CudnnGraph> describe(const CudnnApi& api, const gpu::AttentionShape& shape);

}  // namespace mxflow::runtime::cuda
