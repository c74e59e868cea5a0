// A tensor that lies on the host, or in a coprocessor's memory.
#pragma once

#include <memory>

#include "runtime/engine/plan/segment.h"

namespace mxflow::runtime {

// A coprocessor's memory, or the host's if it is null.
using Side = std::shared_ptr<const RemoteMemory>;

// On a coprocessor, the handle of its buffer stands for the address of its bytes, and the host must not follow that.
// What is not described here is as in Tensor.
class PlacedTensor {
 public:
  explicit PlacedTensor(Side side = nullptr) : side_(std::move(side)) {}
  static PlacedTensor borrow(Side side, std::span<std::byte> memory);

  const Side& side() const { return side_; }
  bool is_borrowed() const { return tensor_.is_borrowed() && !buffer_; }
  ElementType type() const { return tensor_.type(); }
  const dfp::Ints& shape() const { return tensor_.shape(); }
  std::span<std::byte> bytes() { return tensor_.bytes(); }
  std::span<const std::byte> memory() const { return tensor_.memory(); }
  TensorView view() const { return tensor_.view(); }
  // On a coprocessor, only `resize` can give this more memory.
  Tensor& tensor() { return tensor_; }

  void resize(ElementType type, std::span<const int64_t> shape);
  // Copies a tensor that lies there, or on the host if that is null.
  void assign(const TensorView& source, const RemoteMemory* where);
  // Lets go of its memory, and stays on its side.
  void clear();

 private:
  Side side_;
  std::unique_ptr<RemoteBuffer> buffer_;
  Tensor tensor_;
};

// The arguments and results of a block that lie in the coprocessor's memory. It keeps its own memory.
class RemotePorts {
 public:
  void clear();
  // The data of its view is then a buffer's handle.
  void add_input(size_t port) { sides_.arguments.add(port); }
  void add_output(size_t port, PlacedTensor& tensor);

  const Sides& sides() const { return sides_; }
  // Null for one on the host.
  PlacedTensor* output(size_t port) const { return port < outputs_.size() ? outputs_[port] : nullptr; }

 private:
  Sides sides_;
  std::vector<PlacedTensor*> outputs_;
};

}  // namespace mxflow::runtime
