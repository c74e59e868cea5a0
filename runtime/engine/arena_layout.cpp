// Handing out offsets in the arena.
#include "runtime/engine/arena_layout.h"

#include <algorithm>

#include "dfp-format/limits.h"
#include "dfp-format/tensor_type.h"

namespace mxflow::runtime {

size_t ArenaLayout::allocate(size_t size) {
  if (size > dfp::kMaxElements || peak_ + size > dfp::kMaxElements) {
    fail(ErrorKind::kResource, "out of memory: a frame would need {} more bytes", size);
  }
  size = (size + kAlignment - 1) / kAlignment * kAlignment;
  dfp::count_work(std::ssize(live_));
  size_t offset = 0;
  auto next = live_.begin();
  for (; next != live_.end() && next->offset - offset < size; ++next) offset = next->offset + next->size;
  live_.insert(next, {offset, size, 1});
  peak_ = std::max(peak_, offset + size);
  return offset;
}

std::vector<ArenaLayout::Block>::iterator ArenaLayout::find(size_t offset) {
  const auto block = std::partition_point(live_.begin(), live_.end(),
                                          [&](const Block& other) { return other.offset + other.size <= offset; });
  if (block == live_.end() || block->offset > offset) fail(ErrorKind::kInternal, "no arena block at {}", offset);
  return block;
}

void ArenaLayout::retain(size_t offset) { ++find(offset)->references; }

void ArenaLayout::release(size_t offset) {
  const auto block = find(offset);
  if (--block->references == 0) live_.erase(block);
}

}  // namespace mxflow::runtime
