// Bounds on what a model may take, for files that cannot be trusted.
#pragma once

#include <cstdint>

namespace mxflow {

// Passing either is an Error of the kind kResource. A session still works after that.
struct Limits {
  // Bytes of tensors on the host: weights, intermediate results and a frame's outputs. 0 is all that the machine has.
  uint64_t max_memory = 0;
  // For one compilation, or for one frame. 0 is none.
  int64_t timeout_ms = 0;
};

}  // namespace mxflow
