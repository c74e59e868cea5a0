// The memory of a device that has its own.
#pragma once

#include <cstddef>

namespace mxflow::runtime {

// It frees the memory.
struct RemoteBuffer {
  RemoteBuffer(void* handle, size_t bytes) : handle(handle), bytes(bytes) {}
  virtual ~RemoteBuffer() = default;
  RemoteBuffer(const RemoteBuffer&) = delete;
  RemoteBuffer& operator=(const RemoteBuffer&) = delete;

  void* handle;  // With CUDA, the memory's address.
  size_t bytes;
};

// What a copy moves: `count` runs of `bytes`. The pitches are from the start of one to that of the next. Neither the
// count nor the bytes may be 0, and the two sides must not overlap.
struct Rows {
  size_t bytes = 0;
  size_t count = 1;
  size_t source_pitch = 0;
  size_t target_pitch = 0;

  bool operator==(const Rows&) const = default;
};

}  // namespace mxflow::runtime
