// Keeping a frame's outputs apart from its inputs and from each other.
#include "runtime/engine/run/port_memory.h"

#include <algorithm>

#include "dfp-format/base/fail.h"

namespace mxflow::runtime {

PortMemory::PortMemory(size_t inputs, size_t outputs) : set_aside_(outputs) {
  extents_.reserve(std::max(inputs, outputs));
}

void PortMemory::add(const void* data, size_t size, size_t port) {
  const auto begin = reinterpret_cast<uintptr_t>(data);
  if (size > 0) extents_.push_back({begin, begin + size, port});
}

// Tensors that own their memory cannot overlap. In order, any overlap shows between neighbours.
void PortMemory::require_apart(std::span<const Tensor> outputs) {
  if (std::ranges::none_of(outputs, &Tensor::is_borrowed)) return;
  extents_.clear();
  for (size_t port = 0; port < outputs.size(); ++port) {
    add(outputs[port].memory().data(), outputs[port].memory().size(), port);
  }
  std::ranges::sort(extents_, {}, &Extent::begin);
  const auto first =
      std::ranges::adjacent_find(extents_, [](const Extent& a, const Extent& b) { return b.begin < a.end; });
  if (first == extents_.end()) return;
  const auto [lower, higher] = std::minmax(first[0].port, first[1].port);
  invalid("the buffers of outputs {} and {} overlap", lower, higher);
}

// Inputs may overlap each other, so each extent's end becomes the furthest so far.
void PortMemory::list_inputs(std::span<const TensorView> inputs, const IndexSet& remote) {
  extents_.clear();
  for (size_t port = 0; port < inputs.size(); ++port) {
    if (!remote.contains(port)) add(inputs[port].data, byte_size(inputs[port].type, inputs[port].shape), port);
  }
  std::ranges::sort(extents_, {}, &Extent::begin);
  for (size_t index = 1; index < extents_.size(); ++index) {
    extents_[index].end = std::max(extents_[index].end, extents_[index - 1].end);
  }
}

bool PortMemory::is_read(const Tensor& tensor) const {
  const auto begin = reinterpret_cast<uintptr_t>(tensor.memory().data());
  const auto first = std::ranges::upper_bound(extents_, begin, {}, &Extent::end);
  return !tensor.memory().empty() && first != extents_.end() && first->begin < begin + tensor.memory().size();
}

void PortMemory::separate(std::span<const TensorView> inputs, std::span<Tensor> outputs, const IndexSet& remote) {
  require_apart(outputs);
  list_inputs(inputs, remote);
  if (set_aside_.size() < outputs.size()) set_aside_.resize(outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (!is_read(outputs[port])) continue;
    if (outputs[port].is_borrowed()) invalid("the buffer of output {} overlaps an input", port);
    if (is_read(set_aside_[port])) {
      invalid("an input lies in output {} of a frame before the last; copy it first", port);
    }
    std::swap(outputs[port], set_aside_[port]);
  }
}

}  // namespace mxflow::runtime
