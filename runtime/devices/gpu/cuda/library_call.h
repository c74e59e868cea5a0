// A routine as cuBLASLt and cuDNN run it.
#pragma once

#include <map>
#include <memory>

#include "runtime/devices/gpu/routines.h"

struct CUstream_st;

namespace mxflow::runtime::cuda {

// What the libraries keep for one stream. It goes before the stream does, with the GPU's context current.
struct StreamHandles {
  CUstream_st* stream = nullptr;
  std::map<const void*, std::shared_ptr<void>> by_library;  // A library makes its own entry when it first needs it.
};

using Tensors = std::array<void*, gpu::kRoutineArguments>;

// The GPU's context is current while it is planned or run, but need not be when it is destroyed.
struct LibraryCall : gpu::Routine {
  // Puts the work on the stream. Once it has run on a stream, it may also do so while that is captured.
  virtual void run(StreamHandles& handles, const Tensors& tensors) const = 0;
};

}  // namespace mxflow::runtime::cuda
