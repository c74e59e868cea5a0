// A sliding window of up to three spatial axes, seen as one of exactly three.
#pragma once

#include <string>

#include "dfp-format/core/ops/window.h"
#include "runtime/devices/cpu/platform/tasks.h"

namespace mxflow::runtime::cpu {

inline constexpr size_t kMostSpatialAxes = 3;

struct Volume {
  // Inner axes that are a single element throughout are dropped. Missing outer axes get a size of 1.
  explicit Volume(std::vector<dfp::WindowAxis> axes);

  // A row of the output: all of its positions along x.
  struct Row {
    int64_t batch;
    int64_t z;
    int64_t y;
  };
  Row row(int64_t index) const { return {index / y.output / z.output, index / y.output % z.output, index % y.output}; }

  // The index among all input pixels of the first one in the row that the given taps read, or -1 for padding.
  int64_t input_row(const Row& output, int64_t tap_z, int64_t tap_y) const {
    const int64_t source_z = z.source(output.z, tap_z);
    const int64_t source_y = y.source(output.y, tap_y);
    if (!z.inside(source_z) || !y.inside(source_y)) return -1;
    return ((output.batch * z.input + source_z) * y.input + source_y) * x.input;
  }

  int64_t taps() const { return z.kernel * y.kernel * x.kernel; }

  dfp::WindowAxis z;
  dfp::WindowAxis y;
  dfp::WindowAxis x;
};

}  // namespace mxflow::runtime::cpu
