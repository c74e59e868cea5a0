// Dividing a bottleneck's work among the threads.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {

struct BottleneckShape {
  Volume window;  // The depthwise convolution's.
  int64_t batch = 1;
  WeightShape expansion;
  int64_t outputs = 0;  // The projection's channels, or 0 without one.
  bool has_gate = false;
  bool is_wanted = false;  // Even if the estimate is against it.
};

// A slice is a run of the expansion's panels.
// A unit of work is a band of one picture's output rows times a group of the expansion's slices. Bands expand the rows
// between them twice. Groups repeat nothing and share out the weights, but their projections must be added up.
struct Division {
  int64_t width = 0;  // Of a slice, in channels.
  int64_t bands = 1;
  int64_t groups = 1;
  int64_t step = 1;   // A unit makes so many rows of one slice at a time.
  double cycles = 0;  // Of all the work.
};

// The input rows that some output rows read.
Range rows_read(const dfp::WindowAxis& axis, Range rows);

// Nothing if the layers would be faster apart.
std::optional<Division> divide_bottleneck(const BottleneckShape& shape, const Target& target, int threads);

}  // namespace mxflow::runtime::cpu
