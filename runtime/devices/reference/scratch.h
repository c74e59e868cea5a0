// Dividing a kernel's scratch memory into typed arrays.
#pragma once

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

template <class T>
class ScratchArray {
 public:
  // Takes the next `count` elements of the kernel's scratch memory.
  ScratchArray(Kernel& kernel, int64_t count) : offset_(kernel.scratch_bytes) {
    constexpr size_t kAlignment = 8;
    static_assert(alignof(T) <= kAlignment);
    kernel.scratch_bytes += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
  }

  T* in(const Buffers& buffers) const { return reinterpret_cast<T*>(buffers.scratch + offset_); }

 private:
  size_t offset_;
};

}  // namespace mxflow::runtime::reference
