// Handing out offsets in the arena.
#include "runtime/engine/plan/arena_layout.h"

#include <algorithm>
#include <bit>

#include "dfp-format/core/tensor_type.h"

namespace mxflow::runtime {
namespace {

// Of the gaps in a block's own class, which may be too small for it.
constexpr int kMostTries = 32;

}  // namespace

ArenaLayout::Gap ArenaLayout::Gap::between(size_t offset, size_t end) {
  return {static_cast<int>(std::bit_width(end - offset)), offset, end};
}

std::optional<ArenaLayout::Gap> ArenaLayout::lowest_gap(size_t size) const {
  std::optional<Gap> lowest;
  int tries = 0;
  for (auto gap = gaps_.lower_bound({Gap::between(0, size).size_class}); gap != gaps_.end();) {
    const bool fits = gap->end - gap->offset >= size;
    if (fits && (!lowest || gap->offset < lowest->offset)) lowest = *gap;
    gap = fits || ++tries == kMostTries ? gaps_.lower_bound({gap->size_class + 1}) : std::next(gap);
  }
  return lowest;
}

size_t ArenaLayout::end_before(Blocks::const_iterator block) const {
  return block == live_.begin() ? 0 : std::prev(block)->second.end;
}

size_t ArenaLayout::allocate(size_t size) {
  if (size > dfp::kMaxElements || peak_ + size > dfp::kMaxElements) {
    fail(ErrorKind::kResource, "out of memory: a frame would need {} more bytes", size);
  }
  size = (size + kAlignment - 1) / kAlignment * kAlignment;
  const std::optional<Gap> gap = lowest_gap(size);
  const size_t offset = gap ? gap->offset : end_before(live_.end());
  live_.emplace(offset, Block{offset + size, 1});
  if (gap) gaps_.erase(*gap);
  if (gap && offset + size < gap->end) gaps_.insert(Gap::between(offset + size, gap->end));
  peak_ = std::max(peak_, offset + size);
  return offset;
}

ArenaLayout::Blocks::iterator ArenaLayout::find(size_t offset) {
  const auto next = live_.upper_bound(offset);
  if (end_before(next) <= offset) fail(ErrorKind::kInternal, "no arena block at {}", offset);
  return std::prev(next);
}

void ArenaLayout::retain(size_t offset) { ++find(offset)->second.references; }

void ArenaLayout::release(size_t offset) {
  const auto block = find(offset);
  if (--block->second.references > 0) return;
  const size_t start = end_before(block);
  gaps_.erase(Gap::between(start, block->first));
  if (const auto next = std::next(block); next != live_.end()) {
    gaps_.erase(Gap::between(block->second.end, next->first));
    gaps_.insert(Gap::between(start, next->first));
  }
  live_.erase(block);
}

}  // namespace mxflow::runtime
