// Memory for one model's packed weights.
#pragma once

#include <vector>

#include "mxflow/tensor.h"

namespace mxflow::runtime::cpu {

// The weights lie in the order of their use, in a few large blocks, so that even small layers get huge pages and
// prefetching runs on from one layer into the next.
class WeightMemory {
 public:
  // Aligned to 64 bytes.
  float* allocate(int64_t floats);

 private:
  std::vector<Tensor> blocks_;
  int64_t used_ = 0;  // Of the last block.
  int64_t total_ = 0;
};

}  // namespace mxflow::runtime::cpu
