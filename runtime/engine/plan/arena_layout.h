// Handing out offsets in the arena while a frame is planned.
#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <optional>
#include <set>

namespace mxflow::runtime {

// Gives each block the lowest gap that fits, which keeps a frame's working set small and so in cache. Only among very
// many gaps that are nearly large enough may it miss one.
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
  // About what a copy of this layout takes.
  size_t own_bytes() const { return (live_.size() + gaps_.size()) * kEntryBytes; }

 private:
  static constexpr size_t kEntryBytes = 64;

  struct Block {
    size_t end;
    size_t references;
  };
  using Blocks = std::map<size_t, Block>;  // By offset.

  // Free room below the highest block. Gaps of one class differ in size by less than a factor of two.
  struct Gap {
    static Gap between(size_t offset, size_t end);

    int size_class = 0;
    size_t offset = 0;
    size_t end = 0;

    auto operator<=>(const Gap&) const = default;
  };

  Blocks::iterator find(size_t offset);
  size_t end_before(Blocks::const_iterator block) const;
  std::optional<Gap> lowest_gap(size_t size) const;

  Blocks live_;
  std::set<Gap> gaps_;
  size_t peak_ = 0;
};

}  // namespace mxflow::runtime
