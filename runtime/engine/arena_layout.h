// Handing out offsets in the arena while a frame is planned.
#pragma once

#include <cstddef>
#include <vector>

namespace mxflow::runtime {

// Gives each block the lowest gap that fits, which keeps a frame's working set small and so in cache.
class ArenaLayout {
 public:
  static constexpr size_t kAlignment = 64;

  // Returns the offset of a new block with one reference. `size` must not be 0.
  size_t allocate(size_t size);
  // These two take any offset within a block.
  void retain(size_t offset);
  // Frees the block with its last reference.
  void release(size_t offset);

  // The size that the arena needs for all blocks so far.
  size_t peak() const { return peak_; }
  // What a copy of this layout takes.
  size_t own_bytes() const { return live_.size() * sizeof(Block); }

 private:
  struct Block {
    size_t offset;
    size_t size;
    size_t references;
  };
  std::vector<Block>::iterator find(size_t offset);

  std::vector<Block> live_;  // By offset.
  size_t peak_ = 0;
};

}  // namespace mxflow::runtime
