// Reusing the memory of outputs that are on a GPU, or that grow from frame to frame as a cache does.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "mxflow/gpu.h"

namespace mxflow::python {

// The allocator would give such an output fresh pages each time. Only a thread with the GIL may use it.
class OutputPool {
 public:
  explicit OutputPool(size_t outputs) : ports_(outputs) {}

  // For a frame. Those that grew in the last one have room to grow again.
  std::vector<Tensor> take();
  // Notes the frame's sizes, and replaces a tensor that would waste most of its memory.
  void note(std::vector<Tensor>& outputs);
  // An output that the caller has done with. At most one for each port is kept.
  void give_back(size_t port, Tensor tensor) noexcept;

  // The same for a GPU. The last to come back goes out first, so that steady frames meet the same addresses.
  GpuTensor take_for_gpu(size_t port);
  void give_back(size_t port, GpuTensor tensor) noexcept;

 private:
  struct History {
    size_t bytes = 0;
    size_t growth = 0;
    Tensor spare;
    std::array<GpuTensor, 4> gpu_spares;
    size_t gpu_spare_count = 0;
  };

  std::vector<History> ports_;
};

}  // namespace mxflow::python
