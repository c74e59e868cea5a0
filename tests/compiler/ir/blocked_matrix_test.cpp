// Packing by tiles, against packing one level at a time.
#include "compiler/ir/blocked_matrix.h"

#include <gtest/gtest.h>

#include <random>

namespace mxflow::ir {
namespace {

TEST(BlockedMatrix, TilesGiveTheSameBytes) {
  constexpr int64_t kStride = 101;
  std::vector<uint8_t> bytes(96 * kStride);
  std::ranges::generate(bytes, std::mt19937(1));
  const dfp::PackedMatrix format;
  for (const LevelColumns& levels :
       {LevelColumns{bytes.data(), kStride, 4}, {bytes.data(), kStride, 8}, {bytes.data(), kStride, 8, 8}}) {
    const auto level_at = [&](int64_t row, int64_t column) {
      return (bytes[column * kStride + row * levels.bits / 8] >> (row * levels.bits % 8)) + levels.offset;
    };
    for (const auto& [depth, columns] : {std::pair(32, 96), {96, 64}}) {
      const std::optional<Tensor> packed = pack_by_tiles(format, depth, columns, levels);
      ASSERT_TRUE(packed);
      const Tensor expected = format.pack(depth, columns, level_at);
      EXPECT_TRUE(std::ranges::equal(packed->shape(), expected.shape()));
      EXPECT_TRUE(std::ranges::equal(packed->bytes(), expected.bytes())) << levels.bits << " bits, depth " << depth;
    }
    EXPECT_FALSE(pack_by_tiles(format, 48, 32, levels));
    EXPECT_FALSE(pack_by_tiles(format, 32, 48, levels));
    EXPECT_FALSE(pack_by_tiles({.bits = 2}, 32, 32, levels));
  }
}

}  // namespace
}  // namespace mxflow::ir
