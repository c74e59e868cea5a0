// Strided and indexed copies.
#include "runtime/devices/reference/copies.h"

#include <algorithm>
#include <cstring>

namespace mxflow::runtime::reference {
namespace {

// With a constant size, each memcpy is one move.
template <int64_t kSize>
void copy_row(const std::byte* source, std::byte* destination, StridedLoop::Axis row) {
  if (row.strides[0] == 1 && row.strides[1] == 1) {
    std::memcpy(destination, source, row.size * kSize);
    return;
  }
  for (int64_t i = 0; i < row.size; ++i) {
    std::memcpy(destination + i * row.strides[1] * kSize, source + i * row.strides[0] * kSize, kSize);
  }
}

auto row_copier(int64_t element_size) {
  if (element_size == 1) return copy_row<1>;
  if (element_size == 2) return copy_row<2>;
  return element_size == 4 ? copy_row<4> : copy_row<8>;
}

constexpr int64_t kTileSide = 32;

// Copies a square at a time, so that it uses up each cache line at once, on both sides.
template <int64_t kSize>
void copy_in_tiles(const std::byte* source, std::byte* destination, const StridedLoop& loop) {
  const int64_t stride = loop.row().strides[0] * kSize;
  for (int64_t first = 0; first < loop.row().size; first += kTileSide) {
    const int64_t length = std::min(kTileSide, loop.row().size - first);
    std::array<const std::byte*, kTileSide> from;
    std::array<std::byte*, kTileSide> to;
    int64_t rows = 0;
    bool are_neighbours = true;  // In the source.
    const auto copy_tile = [&] {
      std::array<std::array<std::byte, kTileSide * kSize>, kTileSide> tile;
      for (int64_t i = 0; i < length; ++i) {
        if (are_neighbours && rows == kTileSide) {
          std::memcpy(tile[i].data(), from[0] + i * stride, sizeof tile[i]);
          continue;
        }
        for (int64_t row = 0; row < rows; ++row) std::memcpy(&tile[i][row * kSize], from[row] + i * stride, kSize);
      }
      for (int64_t row = 0; row < rows; ++row) {
        std::byte* target = to[row];
#pragma GCC unroll 8
        for (int64_t i = 0; i < length; ++i) std::memcpy(target + i * kSize, &tile[i][row * kSize], kSize);
      }
      rows = 0;
      are_neighbours = true;
    };
    loop.for_each_row([&](const StridedLoop::Offsets& offsets) {
      from[rows] = source + offsets[0] * kSize + first * stride;
      to[rows] = destination + (offsets[1] + first) * kSize;
      are_neighbours = are_neighbours && from[rows] - from[0] == rows * kSize;
      if (++rows == kTileSide) copy_tile();
    });
    copy_tile();
  }
}

// Nothing unless each row is gathered from far apart.
std::optional<StridedLoop> in_source_order(const StridedLoop& loop) {
  if (loop.row().strides[1] != 1 || loop.row().strides[0] < kTileSide / 2 || loop.row().size < kTileSide) {
    return std::nullopt;
  }
  std::vector<StridedLoop::Axis> axes = loop.outer();
  std::ranges::sort(axes, std::greater(), [](const StridedLoop::Axis& axis) { return axis.strides[0]; });
  axes.push_back(loop.row());
  dfp::Ints sizes;
  dfp::Ints from;
  dfp::Ints to;
  for (const StridedLoop::Axis& axis : axes) {
    sizes.push_back(axis.size);
    from.push_back(axis.strides[0]);
    to.push_back(axis.strides[1]);
  }
  return StridedLoop(sizes, {from, to});
}

bool is_identity(const dfp::Ints& indices, int64_t size) {
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] != i) return false;
  }
  return std::ssize(indices) == size;
}

}  // namespace

StridedCopy::StridedCopy(ElementType type, const dfp::Ints& sizes, const Placement& from, const Placement& to)
    : loop_(sizes, {from.strides, to.strides}),
      tiled_(in_source_order(loop_)),
      element_size_(dfp::size_of(type)),
      source_first_(from.first),
      destination_first_(to.first) {}

void StridedCopy::operator()(const void* source, void* destination) const {
  if (tiled_) {
    const auto copy = element_size_ == 1   ? copy_in_tiles<1>
                      : element_size_ == 2 ? copy_in_tiles<2>
                      : element_size_ == 4 ? copy_in_tiles<4>
                                           : copy_in_tiles<8>;
    return copy(static_cast<const std::byte*>(source) + source_first_ * element_size_,
                static_cast<std::byte*>(destination) + destination_first_ * element_size_, *tiled_);
  }
  const auto copy = row_copier(element_size_);
  loop_.for_each_row([&](const StridedLoop::Offsets& offsets) {
    copy(static_cast<const std::byte*>(source) + (source_first_ + offsets[0]) * element_size_,
         static_cast<std::byte*>(destination) + (destination_first_ + offsets[1]) * element_size_, loop_.row());
  });
}

IndexedCopy::IndexedCopy(const dfp::TensorType& source, std::vector<dfp::Ints> indices)
    : indices_(std::move(indices)),
      strides_(dense_strides(source.sizes())),
      element_size_(dfp::size_of(source.element)),
      block_bytes_(element_size_) {
  while (!indices_.empty() && is_identity(indices_.back(), source.dim(std::ssize(indices_) - 1).number())) {
    block_bytes_ *= std::ssize(indices_.back());
    indices_.pop_back();
  }
}

void IndexedCopy::operator()(const void* source, const void* fill, void* destination) const {
  copy(0, static_cast<const std::byte*>(source), fill, static_cast<std::byte*>(destination));
}

std::byte* IndexedCopy::copy(size_t axis, const std::byte* source, const void* fill, std::byte* destination) const {
  if (axis < indices_.size()) {
    for (const int64_t index : indices_[axis]) {
      const bool outside = source == nullptr || index == kOutside;
      const std::byte* inner = outside ? nullptr : source + index * strides_[axis] * element_size_;
      destination = copy(axis + 1, inner, fill, destination);
    }
    return destination;
  }
  if (source != nullptr) {
    std::memcpy(destination, source, block_bytes_);
  } else {
    const StridedLoop::Axis repeat{.size = block_bytes_ / element_size_, .strides = {0, 1}};
    row_copier(element_size_)(static_cast<const std::byte*>(fill), destination, repeat);
  }
  return destination + block_bytes_;
}

}  // namespace mxflow::runtime::reference
