// Convolution and attention by cuDNN.
#pragma once

#include <string>

#include "runtime/devices/gpu/cuda/library_call.h"

namespace mxflow::runtime::cuda {

// One serves one GPU, whose context is current in every call. Any thread may use it, and it outlives its calls.
class Cudnn {
 public:
  virtual ~Cudnn() = default;

  virtual std::string version() const = 0;
  // Null if cuDNN has no engine for it that keeps to the precision.
  virtual std::unique_ptr<LibraryCall> plan(const gpu::ConvolutionShape& shape) const = 0;
  virtual std::unique_ptr<LibraryCall> plan(const gpu::AttentionShape& shape) const = 0;
};

// Throws if the library is missing or does not work.
std::unique_ptr<Cudnn> open_cudnn();

}  // namespace mxflow::runtime::cuda
