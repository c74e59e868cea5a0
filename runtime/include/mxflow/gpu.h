// Inputs and outputs that lie in an NVIDIA GPU's memory, for a session on the cuda device.
//
//   mxflow::GpuPorts gpu{.inputs = {true}};  // The data of input 0 is an address on the GPU.
//   gpu.outputs.emplace_back(mxflow::GpuTensor());
//   session.run(inputs, outputs, {.gpu = &gpu});
//   const void* result = gpu.outputs[0]->view().data;
#pragma once

#include "mxflow/runtime.h"

namespace mxflow {

namespace runtime {
class GpuPortBinder;
class PlacedTensor;
}  // namespace runtime

// A dense row-major tensor on a GPU. It may outlive the session that wrote it.
class MXFLOW_API GpuTensor {
 public:
  // An empty one, which is also what a move leaves behind. Frames allocate its memory, and reuse it when it is large
  // enough.
  GpuTensor();
  ~GpuTensor();
  GpuTensor(GpuTensor&&) noexcept;
  GpuTensor& operator=(GpuTensor&&) noexcept;

  // An empty one that only ever uses those bytes, which must start at a multiple of 64. A frame fails if they are too
  // few.
  static GpuTensor borrow(void* address, size_t bytes);
  // A copy of a tensor of the host's, on the GPU of that number.
  static GpuTensor upload(int gpu, const TensorView& source);

  // Its data is an address on the GPU.
  TensorView view() const;

 private:
  friend class runtime::GpuPortBinder;
  std::unique_ptr<runtime::PlacedTensor> tensor_;
};

// A copy on the host of a tensor on the GPU of that number, once the default stream's work so far has ended.
MXFLOW_API Tensor download(int gpu, const TensorView& source);

// The addresses must belong to the primary context of the session's GPU, as those of the CUDA runtime and PyTorch do.
// A frame starts after the work that is on the legacy default stream, and its own has ended when it returns. Kernels
// use the addresses directly, but an input is first copied if it does not start at a multiple of 64, or if it lies in
// one of these outputs.
//
// Both lists are by port, and may be short. One frame at a time may use it, and it must outlive a submitted one.
struct GpuPorts {
  // Whether the input's data is an address on the GPU.
  std::vector<bool> inputs;
  // An output that has a tensor here is written to it, and is empty among the frame's outputs. One that a state carries
  // stays in the state.
  std::vector<std::optional<GpuTensor>> outputs;
};

}  // namespace mxflow
