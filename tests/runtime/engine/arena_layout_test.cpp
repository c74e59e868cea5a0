// Offsets in the arena.
#include "runtime/engine/plan/arena_layout.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace mxflow::runtime {
namespace {

// With many live blocks there are more gaps than it keeps.
TEST(ArenaLayout, LiveBlocksNeverOverlap) {
  for (const size_t most_live : {size_t{20}, 8 * ArenaLayout::kMostGaps}) {
    std::mt19937 random(1);
    ArenaLayout layout;
    std::map<size_t, std::pair<size_t, ArenaLayout::Handle>> live;  // Ends and handles, by offset.
    for (size_t turn = 0; turn < 20 * most_live + 3000; ++turn) {
      const bool is_emptying = turn / most_live % 3 == 2;
      if (!live.empty() && (is_emptying || live.size() == most_live)) {
        const auto block = std::next(live.begin(), random() % live.size());
        layout.release(block->second.second);
        live.erase(block);
        continue;
      }
      const size_t size = 1 + random() % 1000;
      const ArenaLayout::Handle handle = layout.allocate(size);
      const size_t offset = layout.offset_of(handle);
      const auto [block, is_new] = live.emplace(offset, std::pair(offset + size, handle));
      ASSERT_TRUE(is_new);
      ASSERT_EQ(offset % ArenaLayout::kAlignment, 0);
      ASSERT_TRUE(block == live.begin() || std::prev(block)->second.first <= offset);
      ASSERT_LE(offset + size, std::next(block) == live.end() ? layout.peak() : std::next(block)->first);
    }
    EXPECT_TRUE(most_live > 20 || layout.peak() < 30 * 1024);
  }
}

TEST(ArenaLayout, TakesTheLowestGapThatFits) {
  ArenaLayout layout;
  for (const size_t size : {128, 64, 1024, 64, 192, 64}) layout.allocate(size);
  for (const ArenaLayout::Handle block : {0, 2, 4}) layout.release(block);
  const ArenaLayout::Handle small = layout.allocate(192);
  EXPECT_EQ(layout.offset_of(small), 192);
  layout.release(small);
  layout.release(1);
  EXPECT_EQ(layout.offset_of(layout.allocate(1216)), 0);
  EXPECT_EQ(layout.offset_of(layout.allocate(256)), 1536);
  EXPECT_EQ(layout.offset_of(layout.allocate(192)), 1280);
}

// To pass over all blocks or gaps for each new one would take minutes.
TEST(ArenaLayout, TakesManyBlocksBesideGapsThatAreTooSmall) {
  constexpr size_t kBlocks = 1 << 17;
  ArenaLayout layout;
  for (size_t block = 0; block < kBlocks; ++block) layout.allocate(128);
  for (size_t block = 0; block < kBlocks; block += 2) layout.release(block);
  for (size_t block = 0; block < kBlocks; ++block) layout.allocate(192);
  EXPECT_EQ(layout.peak(), (128 + 192) * kBlocks);
}

TEST(ArenaLayout, KeepsABlockUntilItsLastReference) {
  ArenaLayout layout;
  const ArenaLayout::Handle first = layout.allocate(64);
  layout.retain(first);
  EXPECT_TRUE(layout.is_shared(first));
  layout.release(first);
  EXPECT_NE(layout.offset_of(layout.allocate(64)), 0);
  layout.release(first);
  EXPECT_EQ(layout.offset_of(layout.allocate(64)), 0);
}

}  // namespace
}  // namespace mxflow::runtime
