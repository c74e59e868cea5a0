// Memory for one model's packed weights.
#pragma once

#include <memory>
#include <vector>

#include "dfp-format/base/limits.h"
#include "mxflow/tensor.h"

namespace mxflow::runtime::cpu {

// The weights lie in the order of their use, in a few large blocks, so that even small layers get huge pages and
// prefetching runs on from one layer into the next.
class WeightMemory {
 public:
  // Aligned to 64 bytes.
  float* allocate(int64_t floats);

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* pages) const;
  };
  // On the heap, a large block would pin the holes that each stored weight leaves once it has been packed.
  struct Mapping {
    dfp::Charge charge;
    std::unique_ptr<void, Unmap> pages;
  };

  float* add_block(int64_t floats);

  std::vector<Tensor> small_blocks_;
  std::vector<std::unique_ptr<Mapping>> large_blocks_;
  float* next_ = nullptr;
  int64_t left_ = 0;  // Of the last block.
  int64_t total_ = 0;
};

}  // namespace mxflow::runtime::cpu
