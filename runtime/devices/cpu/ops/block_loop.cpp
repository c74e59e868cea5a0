// A strided loop nest cut into two-dimensional blocks.
#include "runtime/devices/cpu/ops/block_loop.h"

namespace mxflow::runtime::cpu {
namespace {

// A block of floats this large, and its result, fit the first-level cache.
constexpr int64_t kBlockElements = 2048;
constexpr int64_t kTransposedSide = 32;

}  // namespace

BlockLoop::BlockLoop(const reference::StridedLoop& loop) : outer_(loop.outer()), columns_(loop.row()) {
  if (columns_.size == 0) return;
  auto rows = std::find_if(outer_.begin(), outer_.end(), [](const Axis& axis) { return axis.strides[0] == 1; });
  const bool transposes = rows != outer_.end() && columns_.strides[0] > 1;
  if (!outer_.empty()) {
    if (!transposes) rows = outer_.end() - 1;
    rows_ = *rows;
    outer_.erase(rows);
  }
  block_columns_ = std::min(columns_.size, kBlockElements / (transposes ? std::min(rows_.size, kTransposedSide) : 1));
  block_rows_ = std::min(rows_.size, kBlockElements / block_columns_);
  count_ = divide_up(rows_.size, block_rows_) * divide_up(columns_.size, block_columns_);
  for (const Axis& axis : outer_) count_ *= axis.size;
}

BlockLoop::Part BlockLoop::part(int64_t index) const {
  Offsets offsets{};
  // Takes the next digit of the index, and returns the stretch of the axis that it names.
  const auto take = [&](const Axis& axis, int64_t block) {
    const int64_t blocks = divide_up(axis.size, block);
    const int64_t first = index % blocks * block;
    index /= blocks;
    for (size_t tensor = 0; tensor < offsets.size(); ++tensor) offsets[tensor] += first * axis.strides[tensor];
    return Axis{std::min(block, axis.size - first), axis.strides};
  };
  const Axis columns = take(columns_, block_columns_);
  const Axis rows = take(rows_, block_rows_);
  for (auto axis = outer_.rbegin(); axis != outer_.rend(); ++axis) take(*axis, 1);
  return {offsets, rows, columns};
}

}  // namespace mxflow::runtime::cpu
