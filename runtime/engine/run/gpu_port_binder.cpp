// Checking the tensors that a caller has on the GPU, and making them a frame's ports.
#include "runtime/engine/run/gpu_port_binder.h"

#include <algorithm>
#include <array>

#include "runtime/engine/plan/ports.h"

namespace mxflow::runtime {

GpuPortBinder::GpuPortBinder(const Schedule& schedule)
    : model_(schedule.ports()),
      memory_(schedule.coprocessor() != nullptr ? schedule.coprocessor()->memory() : nullptr) {}

void GpuPortBinder::require_gpu() const {
  if (!memory_ || !memory_->has_addresses()) invalid("only a session on the cuda device can have a tensor on the GPU");
}

std::optional<size_t> GpuPortBinder::output_over(std::span<const std::byte> bytes, const GpuPorts& ports, size_t end) {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  for (size_t port = 0; port < end; ++port) {
    const std::optional<GpuTensor>& output = ports.outputs[port];
    if (!output || !output->tensor_) continue;
    const std::span<const std::byte> memory = output->tensor_->memory();
    const auto other = reinterpret_cast<uintptr_t>(memory.data());
    if (std::max(start, other) < std::min(start + bytes.size(), other + memory.size())) return port;
  }
  return std::nullopt;
}

std::span<const TensorView> GpuPortBinder::bind_inputs(const GpuPorts& ports, std::span<const TensorView> inputs,
                                                       RemotePorts& remote) {
  if (inputs.size() != model_.inputs.size()) check_inputs(model_, inputs);
  if (ports.inputs.size() > inputs.size() || ports.outputs.size() > model_.outputs.size()) {
    invalid("the model has {} inputs and {} outputs, but those on the GPU are among {} and {}", inputs.size(),
            model_.outputs.size(), ports.inputs.size(), ports.outputs.size());
  }
  inputs_.assign(inputs.begin(), inputs.end());
  while (copies_.size() < ports.inputs.size()) copies_.emplace_back(memory_);
  const auto bind = [&](size_t port) {
    TensorView& input = inputs_[port];
    require_gpu();
    const std::span bytes(static_cast<const std::byte*>(input.data), byte_size(input.type, input.shape));
    if (!memory_->holds(bytes.data(), bytes.size())) invalid("it does not lie in the memory of the session's GPU");
    remote.add_input(port);
    const bool is_aligned = reinterpret_cast<uintptr_t>(input.data) % kRemoteAlignment == 0;
    if (is_aligned && !output_over(bytes, ports, ports.outputs.size())) return;
    copies_[port].assign(input, memory_.get());
    input = copies_[port].view();
  };
  for (size_t port = 0; port < ports.inputs.size(); ++port) {
    // What is left to a state has neither data nor a shape.
    if (!ports.inputs[port] || (inputs[port].data == nullptr && inputs[port].shape.empty())) continue;
    with_context([&] { return "input " + quote(model_.inputs[port].name); }, [&] { bind(port); });
  }
  return inputs_;
}

void GpuPortBinder::bind_outputs(GpuPorts& ports, std::span<Tensor*> outputs, RemotePorts& remote) const {
  const auto bind = [&](size_t port, std::unique_ptr<PlacedTensor>& tensor) {
    require_gpu();
    if (outputs[port] != nullptr) {
      if (tensor && !tensor->bytes().empty()) tensor->resize(tensor->type(), std::array<int64_t, 1>{});
      return;
    }
    if (tensor && tensor->is_borrowed()) {
      const std::span<const std::byte> bytes = tensor->memory();
      if (!memory_->holds(bytes.data(), bytes.size())) invalid("its buffer is not in the memory of the session's GPU");
      if (const auto other = output_over(bytes, ports, port)) invalid("its buffer overlaps that of output {}", *other);
    } else if (!tensor || tensor->side() != memory_) {
      tensor = std::make_unique<PlacedTensor>(memory_);
    }
    outputs[port] = &tensor->tensor();
    remote.add_output(port, *tensor);
  };
  for (size_t port = 0; port < ports.outputs.size(); ++port) {
    if (std::optional<GpuTensor>& output = ports.outputs[port]) {
      with_context([&] { return "output " + quote(model_.outputs[port].name); }, [&] { bind(port, output->tensor_); });
    }
  }
}

}  // namespace mxflow::runtime
