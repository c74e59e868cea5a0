// The index of a column, as the kernels that gather columns read it.
#pragma once

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

// Input 0 holds the indices.
class ColumnIndices {
 public:
  ColumnIndices(const Call& call, int64_t columns)
      : is_wide_(call.input(0).element == ElementType::kInt64),
        count_(call.input(0).element_count()),
        columns_(columns) {}

  int64_t count() const { return count_; }
  // Throws if it is out of range.
  int64_t at(const Buffers& buffers, int64_t position) const {
    const int64_t index = is_wide_ ? buffers.input<int64_t>(0)[position] : buffers.input<int32_t>(0)[position];
    if (index < -columns_ || index >= columns_) invalid("index {} is out of range for a size of {}", index, columns_);
    return index < 0 ? index + columns_ : index;
  }

 private:
  bool is_wide_;
  int64_t count_;
  int64_t columns_;
};

}  // namespace mxflow::runtime::reference
