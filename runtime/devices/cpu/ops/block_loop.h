// A strided loop nest cut into two-dimensional blocks, which threads can take in any order.
#pragma once

#include "runtime/devices/cpu/platform/tasks.h"
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::cpu {

class BlockLoop {
 public:
  using Axis = reference::StridedLoop::Axis;
  using Offsets = reference::StridedLoop::Offsets;

  struct Part {
    Offsets offsets;
    Axis rows;
    Axis columns;
  };

  // The columns are the loop's innermost axis. The rows are the axis along which tensor 0 is dense, if there is one, so
  // that a transposition uses whole cache lines on both sides; or else the next axis out.
  explicit BlockLoop(const reference::StridedLoop& loop);

  int64_t count() const { return count_; }
  Part part(int64_t index) const;

 private:
  std::vector<Axis> outer_;
  Axis rows_;
  Axis columns_;
  int64_t block_rows_ = 1;
  int64_t block_columns_ = 1;
  int64_t count_ = 0;
};

}  // namespace mxflow::runtime::cpu
