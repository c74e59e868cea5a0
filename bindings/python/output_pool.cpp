// Reusing the memory of outputs that are on a GPU, or that grow from frame to frame.
#include "bindings/python/output_pool.h"

#include <array>

namespace mxflow::python {

std::vector<Tensor> OutputPool::take() {
  std::vector<Tensor> outputs(ports_.size());
  for (size_t port = 0; port < ports_.size(); ++port) {
    History& history = ports_[port];
    if (history.growth == 0) continue;
    outputs[port] = std::move(history.spare);
    const size_t expected = history.bytes + history.growth;
    if (outputs[port].memory().size() >= expected) continue;
    outputs[port] = Tensor();
    outputs[port].resize(ElementType::kUint8, std::array{static_cast<int64_t>(expected + expected / 4)});
  }
  return outputs;
}

void OutputPool::note(std::vector<Tensor>& outputs) {
  for (size_t port = 0; port < ports_.size(); ++port) {
    History& history = ports_[port];
    const size_t bytes = outputs[port].bytes().size();
    if (bytes < outputs[port].memory().size() / 2) outputs[port] = Tensor(outputs[port].view());
    // A jump says nothing of the next frame.
    history.growth = bytes > history.bytes && bytes - history.bytes <= bytes / 8 ? bytes - history.bytes : 0;
    history.bytes = bytes;
    if (history.growth == 0) history.spare = Tensor();
  }
}

void OutputPool::give_back(size_t port, Tensor tensor) noexcept {
  History& history = ports_[port];
  if (history.growth > 0 && tensor.memory().size() >= history.bytes + history.growth) history.spare = std::move(tensor);
}

GpuTensor OutputPool::take_for_gpu(size_t port) {
  History& history = ports_[port];
  return history.gpu_spare_count > 0 ? std::move(history.gpu_spares[--history.gpu_spare_count]) : GpuTensor();
}

void OutputPool::give_back(size_t port, GpuTensor tensor) noexcept {
  History& history = ports_[port];
  if (history.gpu_spare_count < history.gpu_spares.size())
    history.gpu_spares[history.gpu_spare_count++] = std::move(tensor);
}

}  // namespace mxflow::python
