// Building and stepping a strided loop nest.
#include "runtime/devices/reference/strided_loop.h"

namespace mxflow::runtime::reference {

dfp::Ints dense_strides(const dfp::Ints& sizes) {
  dfp::Ints strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

dfp::Ints broadcast_strides(const dfp::Ints& sizes, size_t rank) {
  const dfp::Ints dense = dense_strides(sizes);
  dfp::Ints strides(rank, 0);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1) strides[rank - sizes.size() + axis] = dense[axis];
  }
  return strides;
}

StridedLoop::StridedLoop(const dfp::Ints& sizes, std::initializer_list<dfp::Ints> strides) {
  if (dfp::element_count(sizes) == 0) {
    row_.size = 0;
    return;
  }
  for (size_t index = 0; index < sizes.size(); ++index) {
    if (sizes[index] == 1) continue;
    Axis axis{.size = sizes[index]};
    bool continues_row = true;
    for (size_t tensor = 0; tensor < strides.size(); ++tensor) {
      axis.strides[tensor] = strides.begin()[tensor][index];
      continues_row = continues_row && row_.strides[tensor] == axis.strides[tensor] * axis.size;
    }
    if (continues_row) {
      axis.size *= row_.size;
    } else if (row_.size > 1) {
      outer_.push_back(row_);
    }
    row_ = axis;
  }
}

bool StridedLoop::advance(std::array<int64_t, dfp::kMaxRank>& counters, Offsets& offsets) const {
  for (size_t index = outer_.size(); index-- > 0;) {
    const Axis& axis = outer_[index];
    const int64_t step = counters[index] + 1 < axis.size ? 1 : -counters[index];
    counters[index] += step;
    for (size_t tensor = 0; tensor < offsets.size(); ++tensor) offsets[tensor] += step * axis.strides[tensor];
    if (step == 1) return true;
  }
  return false;
}

}  // namespace mxflow::runtime::reference
