// Memory for one model's packed weights.
#include "runtime/devices/cpu/weights/weight_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "runtime/devices/calls.h"
#include "runtime/devices/cpu/microkernels/kernels.h"

namespace mxflow::runtime::cpu {

void WeightMemory::Unmap::operator()(void* pages) const { munmap(pages, bytes); }

float* WeightMemory::add_block(int64_t floats) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const size_t bytes = floats * sizeof(float);
  if (bytes < kHugePage)
    return small_blocks_.emplace_back(ElementType::kFloat32, dfp::Ints{floats}).elements<float>().data();
  dfp::LimitScope::require_room_for(bytes);
  std::unique_ptr<Mapping> mapping(new Mapping{dfp::Charge(bytes)});
  size_t room = bytes + kHugePage;
  void* start = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) fail(ErrorKind::kResource, "out of memory: cannot allocate {} bytes", bytes);
  mapping->pages = {start, Unmap{room}};
  large_blocks_.push_back(std::move(mapping));
  madvise(std::align(kHugePage, bytes, start, room), bytes, MADV_HUGEPAGE);
  return static_cast<float*>(start);
}

float* WeightMemory::allocate(int64_t floats) {
  constexpr int64_t kLargestSpare = int64_t{8} << 20;
  floats = round_up(floats, kLineFloats);
  if (next_ == nullptr || floats > left_) {
    // Blocks grow with the model. The part of one that is never written takes no memory.
    const int64_t size = floats + std::min(2 * total_, kLargestSpare);
    next_ = add_block(size);
    left_ = size;
  }
  left_ -= floats;
  total_ += floats;
  return std::exchange(next_, next_ + floats);
}

}  // namespace mxflow::runtime::cpu
