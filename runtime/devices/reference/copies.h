// The two kinds of copy behind the kernels that move elements. They know an element only by its size.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::reference {

// Where a block of elements lies within a tensor.
struct Placement {
  dfp::Ints strides;
  int64_t first = 0;
};

// Copies a block of the given sizes from one tensor to another.
class StridedCopy {
 public:
  StridedCopy(ElementType type, const dfp::Ints& sizes, const Placement& from, const Placement& to);

  void operator()(const void* source, void* destination) const;

  // Tensor 0 of the loop is the source. Its offsets count from these first elements.
  const StridedLoop& loop() const { return loop_; }
  int64_t source_first() const { return source_first_; }
  int64_t destination_first() const { return destination_first_; }

 private:
  StridedLoop loop_;
  std::optional<StridedLoop> tiled_;  // For a transpose: the same rows, in the order in which the source has them.
  int64_t element_size_;
  int64_t source_first_;
  int64_t destination_first_;
};

// Fills a dense tensor with result[i, j, ...] = source[indices[0][i], indices[1][j], ...].
class IndexedCopy {
 public:
  // In place of an index: the element takes the fill value.
  static constexpr int64_t kOutside = -1;

  // `indices` has one list for each axis of `source`, and none is empty.
  IndexedCopy(const dfp::TensorType& source, std::vector<dfp::Ints> indices);

  // `fill` points to one element.
  void operator()(const void* source, const void* fill, void* destination) const;

 private:
  // Writes the axes from `axis` on, and returns the end of what it wrote. A null source stands for the outside.
  std::byte* copy(size_t axis, const std::byte* source, const void* fill, std::byte* destination) const;

  std::vector<dfp::Ints> indices_;  // Without the last axes that stay as they are: those make one block.
  dfp::Ints strides_;
  int64_t element_size_;
  int64_t block_bytes_;
};

}  // namespace mxflow::runtime::reference
