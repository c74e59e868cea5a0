// Checking the tensors that a caller has on the GPU, and making them a frame's ports.
#pragma once

#include "mxflow/gpu.h"
#include "runtime/engine/run/placed_tensor.h"

namespace mxflow::runtime {

// Both calls throw unless the tensors lie in the memory of the schedule's GPU.
class GpuPortBinder {
 public:
  explicit GpuPortBinder(const Schedule& schedule);

  // Returns the inputs, with copies in the place of those that kernels cannot use where they lie.
  std::span<const TensorView> bind_inputs(const GpuPorts& ports, std::span<const TensorView> inputs,
                                          RemotePorts& remote);
  // For the outputs that are still null.
  void bind_outputs(GpuPorts& ports, std::span<Tensor*> outputs, RemotePorts& remote) const;

 private:
  void require_gpu() const;
  // The first output before `end` that has one of those bytes.
  static std::optional<size_t> output_over(std::span<const std::byte> bytes, const GpuPorts& ports, size_t end);

  const ModelInfo& model_;
  Side memory_;
  std::vector<TensorView> inputs_;
  std::vector<PlacedTensor> copies_;  // By input.
};

}  // namespace mxflow::runtime
