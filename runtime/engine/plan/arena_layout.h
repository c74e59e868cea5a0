// Handing out offsets in the arena while a frame is planned.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace mxflow::runtime {

// Gives each block the lowest gap that fits, which keeps a frame's working set small and so in cache. A step takes
// nanoseconds, so a plan is simply laid out again when a size changes.
class ArenaLayout {
 public:
  static constexpr size_t kAlignment = 64;
  // Of more gaps, the smallest are never used again, so that no step takes long.
  static constexpr size_t kMostGaps = 256;
  using Handle = uint32_t;

  // Keeps its memory.
  void clear();

  // A new block with one reference. `size` must not be 0.
  Handle allocate(size_t size);
  void retain(Handle block) { ++blocks_[block].references; }
  // Frees the block with its last reference.
  void release(Handle block);

  size_t offset_of(Handle block) const { return blocks_[block].span.begin; }
  bool is_shared(Handle block) const { return blocks_[block].references > 1; }
  // The size that the arena needs for all blocks so far.
  size_t peak() const { return peak_; }

 private:
  struct Span {
    size_t begin;
    size_t end;

    size_t size() const { return end - begin; }
  };
  struct Allocation {
    Span span;
    size_t references;
  };

  std::vector<Allocation> blocks_;
  std::vector<Span> gaps_;  // Below the top, in their order. No two touch.
  size_t top_ = 0;
  size_t peak_ = 0;
};

}  // namespace mxflow::runtime
