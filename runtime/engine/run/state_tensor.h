// The memory of one tensor of a state, which is dense or has room for more steps.
#pragma once

#include <memory>

#include "dfp-format/base/limits.h"
#include "runtime/engine/run/placed_tensor.h"

namespace mxflow::runtime {

// Space for a cache [batch, heads, length, size] as [batch, heads, room, size]. On the host it is mapped in small
// pages, so that only the steps that have been written are resident, and all goes back to the system when it is freed.
class Room {
 public:
  Room() = default;
  // For that cache, and for more steps as far as the thread's budget or the coprocessor's memory allows.
  Room(const Side& side, ElementType type, std::span<const int64_t> shape);

  int64_t steps() const { return steps_; }  // 0 if it has no memory.
  std::span<std::byte> bytes() const;       // As in PlacedTensor.
  bool fits(ElementType type, std::span<const int64_t> shape) const;

 private:
  struct Unmap {
    size_t bytes;
    void operator()(std::byte* pages) const;
  };

  int64_t steps_ = 0;
  int64_t lanes_ = 0;
  dfp::Charge charge_;
  std::unique_ptr<std::byte, Unmap> pages_;
  std::unique_ptr<RemoteBuffer> buffer_;
};

// With a room, the tensor borrows that memory, and its bytes are not in the order of its shape.
struct StateTensor {
  std::shared_ptr<PlacedTensor> tensor;
  Room room;

  // These change nothing if they throw.
  void copy_to(Tensor& dense) const;
  StateTensor copy() const;
  // A copy in a room that fits that shape, which differs at most by more steps.
  StateTensor copy_with_room_for(std::span<const int64_t> shape) const;
  // Makes `dense`, which is on the same side, a copy of its first steps.
  void copy_steps_to(PlacedTensor& dense, int64_t axis, int64_t steps) const;

  // A coprocessor cannot move bytes within a buffer.
  bool can_truncate() const { return room.steps() > 0 || !tensor->side(); }
  void truncate(int64_t axis, int64_t steps);
};

}  // namespace mxflow::runtime
