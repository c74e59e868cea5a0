// Memory for one model's packed weights.
#include "runtime/devices/cpu/weights/weight_memory.h"

#include <algorithm>

#include "runtime/devices/calls.h"
#include "runtime/devices/cpu/microkernels/kernels.h"

namespace mxflow::runtime::cpu {

const std::byte* WeightMemory::keep_bytes(int64_t size, const Fill& fill) {
  const int64_t padded = round_up(size, kLineFloats * sizeof(float));
  const Fill fill_and_pad = [&](std::byte* memory) {
    fill(memory);
    std::fill(memory + size, memory + padded, std::byte{0});
  };
  if (const std::byte* mapped = file_ && size > 0 ? file_->next(padded, fill_and_pad) : nullptr) return mapped;
  std::byte* memory = allocate(padded);
  fill_and_pad(memory);
  return memory;
}

std::byte* WeightMemory::allocate(int64_t size) {
  constexpr int64_t kLargestSpare = int64_t{32} << 20;
  if (blocks_.empty() || used_ + size > blocks_.back().element_count()) {
    // Blocks grow with the model. The part of one that is never written takes no memory.
    blocks_.emplace_back(ElementType::kUint8, dfp::Ints{size + std::min(2 * total_, kLargestSpare)});
    used_ = 0;
  }
  std::byte* memory = blocks_.back().bytes().data() + used_;
  used_ += size;
  total_ += size;
  return memory;
}

}  // namespace mxflow::runtime::cpu
