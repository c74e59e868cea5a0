// Handing out offsets in the arena.
#include "runtime/engine/plan/arena_layout.h"

#include <algorithm>

#include "dfp-format/core/tensor_type.h"

namespace mxflow::runtime {

void ArenaLayout::clear() {
  blocks_.clear();
  gaps_.clear();
  top_ = peak_ = 0;
}

ArenaLayout::Handle ArenaLayout::allocate(size_t size) {
  if (size > dfp::kMaxElements || peak_ + size > dfp::kMaxElements) {
    fail(ErrorKind::kResource, "out of memory: a frame would need {} more bytes", size);
  }
  size = (size + kAlignment - 1) / kAlignment * kAlignment;
  const auto gap = std::ranges::find_if(gaps_, [&](const Span& span) { return span.size() >= size; });
  size_t& begin = gap != gaps_.end() ? gap->begin : top_;
  blocks_.push_back({{begin, begin + size}, 1});
  begin += size;
  if (gap != gaps_.end() && gap->size() == 0) gaps_.erase(gap);
  peak_ = std::max(peak_, top_);
  return blocks_.size() - 1;
}

void ArenaLayout::release(Handle block) {
  if (--blocks_[block].references > 0) return;
  const Span freed = blocks_[block].span;
  auto gap = std::ranges::find_if(gaps_, [&](const Span& span) { return span.end >= freed.begin; });
  if (gap != gaps_.end() && gap->end == freed.begin) {
    gap->end = freed.end;
  } else {
    gap = gaps_.insert(gap, freed);
  }
  if (gap->end == top_) {
    top_ = gap->begin;
    gaps_.pop_back();
  } else if (const auto next = gap + 1; next != gaps_.end() && next->begin == gap->end) {
    gap->end = next->end;
    gaps_.erase(next);
  } else if (gaps_.size() > kMostGaps) {
    gaps_.erase(std::ranges::min_element(gaps_, {}, &Span::size));
  }
}

}  // namespace mxflow::runtime
