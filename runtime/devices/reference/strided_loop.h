// A loop nest that walks up to four tensors in step, each with strides of its own.
#pragma once

#include <array>
#include <initializer_list>
#include <vector>

#include "dfp-format/core/tensor_type.h"

namespace mxflow::runtime::reference {

// The strides of a dense row-major tensor, in elements.
dfp::Ints dense_strides(const dfp::Ints& sizes);

// The strides that read a dense tensor as if it were broadcast to `rank` axes.
dfp::Ints broadcast_strides(const dfp::Ints& sizes, size_t rank);

class StridedLoop {
 public:
  using Offsets = std::array<int64_t, 4>;  // One for each tensor.

  struct Axis {
    int64_t size = 1;
    Offsets strides{};
  };

  // `strides` has one list for each tensor. Axes of size 1 are dropped, and neighbours merged where every tensor
  // allows.
  StridedLoop(const dfp::Ints& sizes, std::initializer_list<dfp::Ints> strides);

  // The innermost axis.
  const Axis& row() const { return row_; }

  // The others, outermost first.
  const std::vector<Axis>& outer() const { return outer_; }

  // Calls `visit(offsets)` at the start of each row, in row-major order.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    if (row_.size == 0) return;
    std::array<int64_t, dfp::kMaxRank> counters{};
    Offsets offsets{};
    do {
      visit(offsets);
    } while (advance(counters, offsets));
  }

  // Calls `visit(offsets, count)` for each piece of a row, with at most `length` elements in a piece.
  template <class Visit>
  void for_each_run(int64_t length, const Visit& visit) const {
    for_each_row([&](Offsets offsets) {
      for (int64_t left = row_.size; left > 0; left -= length) {
        visit(offsets, left < length ? left : length);
        for (size_t tensor = 0; tensor < offsets.size(); ++tensor) offsets[tensor] += length * row_.strides[tensor];
      }
    });
  }

  // Calls `visit(offsets)` for each element.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for_each_run(1, [&](const Offsets& offsets, int64_t /*count*/) { visit(offsets); });
  }

 private:
  // Steps to the next row. False after the last.
  bool advance(std::array<int64_t, dfp::kMaxRank>& counters, Offsets& offsets) const;

  std::vector<Axis> outer_;
  Axis row_;
};

}  // namespace mxflow::runtime::reference
