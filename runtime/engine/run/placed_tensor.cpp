// A tensor that lies on the host, or in a coprocessor's memory.
#include "runtime/engine/run/placed_tensor.h"

#include <algorithm>

namespace mxflow::runtime {

PlacedTensor PlacedTensor::borrow(Side side, std::span<std::byte> memory) {
  PlacedTensor placed(std::move(side));
  placed.tensor_ = Tensor::borrow(memory);
  return placed;
}

// A buffer that has had to grow gets some room to spare, since a GPU is slow to allocate.
void PlacedTensor::resize(ElementType type, std::span<const int64_t> shape) {
  if (!side_ || is_borrowed()) return tensor_.resize(type, shape);
  const size_t needed = std::max(byte_size(type, shape), kRemoteAlignment);
  if (buffer_ && needed <= buffer_->bytes) return tensor_.resize(type, shape);
  constexpr size_t kMostSpareBytes = size_t{8} << 20;
  std::unique_ptr<RemoteBuffer> larger =
      side_->allocate(needed + (buffer_ ? std::min(needed / 4, kMostSpareBytes) : 0));
  Tensor described = Tensor::borrow({static_cast<std::byte*>(larger->handle), larger->bytes});
  described.resize(type, shape);
  tensor_ = std::move(described);
  buffer_ = std::move(larger);
}

void PlacedTensor::assign(const TensorView& source, const RemoteMemory* where) {
  resize(source.type, source.shape);
  const std::span<std::byte> target = bytes();
  if (target.empty()) return;
  if (side_ && where != nullptr) return side_->copy(source.data, target.data(), {target.size()});
  if (side_) return side_->upload(source.data, target.data(), target.size());
  if (where != nullptr) return where->download(source.data, target.data(), target.size());
  std::copy_n(static_cast<const std::byte*>(source.data), target.size(), target.data());
}

void PlacedTensor::clear() {
  tensor_ = Tensor();
  buffer_.reset();
}

void RemotePorts::clear() {
  sides_.arguments.clear();
  sides_.results.clear();
  outputs_.clear();
}

void RemotePorts::add_output(size_t port, PlacedTensor& tensor) {
  sides_.results.add(port);
  if (outputs_.size() <= port) outputs_.resize(port + 1);
  outputs_[port] = &tensor;
}

}  // namespace mxflow::runtime
