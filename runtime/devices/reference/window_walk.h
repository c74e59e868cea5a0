// Visiting the positions of a sliding window, and the input pixels under it.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/ops/window.h"

namespace mxflow::runtime::reference {

// A pixel is all the channels at one place of a tensor [batch, spatial..., channels]. Pixels are numbered in row-major
// order across the whole batch, and so are the taps within a kernel.
class WindowWalk {
 public:
  WindowWalk(int64_t batch, std::vector<dfp::WindowAxis> axes) : axes_(std::move(axes)), output_pixels_(batch) {
    for (const dfp::WindowAxis& axis : axes_) output_pixels_ *= axis.output;
  }

  const std::vector<dfp::WindowAxis>& axes() const { return axes_; }
  int64_t output_pixels() const { return output_pixels_; }

  // Calls `visit(tap, input pixel)` for the taps of an output pixel's window that fall inside the input, in order.
  template <class Visit>
  void for_each_tap(int64_t output_pixel, const Visit& visit) const {
    const Position position = locate(output_pixel);
    walk(position, 0, 0, position.image, visit);
  }

  // How many taps of an output pixel's window fall inside the input or its padding.
  int64_t padded_taps(int64_t output_pixel) const {
    const Position position = locate(output_pixel);
    int64_t count = 1;
    for (size_t index = 0; index < axes_.size(); ++index) {
      const dfp::WindowAxis& axis = axes_[index];
      count *= taps_before(axis, position.along[index], axis.input + axis.pad_end);
    }
    return count;
  }

 private:
  struct Position {
    int64_t image;
    std::array<int64_t, dfp::kMaxRank> along;
  };

  Position locate(int64_t output_pixel) const {
    Position position{.image = output_pixel};
    for (size_t index = axes_.size(); index-- > 0;) {
      position.along[index] = position.image % axes_[index].output;
      position.image /= axes_[index].output;
    }
    return position;
  }

  // How many taps read an input index below `limit`.
  static int64_t taps_before(const dfp::WindowAxis& axis, int64_t position, int64_t limit) {
    return std::clamp<int64_t>((limit - axis.source(position, 0) + axis.dilation - 1) / axis.dilation, 0, axis.kernel);
  }

  template <class Visit>
  void walk(const Position& position, size_t index, int64_t tap, int64_t pixel, const Visit& visit) const {
    if (index == axes_.size()) return visit(tap, pixel);
    const dfp::WindowAxis& axis = axes_[index];
    const int64_t along = position.along[index];
    const int64_t end = taps_before(axis, along, axis.input);
    dfp::count_work(0);
    for (int64_t t = taps_before(axis, along, 0); t < end; ++t) {
      walk(position, index + 1, tap * axis.kernel + t, pixel * axis.input + axis.source(along, t), visit);
    }
  }

  std::vector<dfp::WindowAxis> axes_;
  int64_t output_pixels_;
};

}  // namespace mxflow::runtime::reference
