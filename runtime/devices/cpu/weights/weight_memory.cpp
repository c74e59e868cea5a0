// Memory for one model's packed weights.
#include "runtime/devices/cpu/weights/weight_memory.h"

#include <algorithm>

#include "runtime/devices/calls.h"
#include "runtime/devices/cpu/microkernels/kernels.h"

namespace mxflow::runtime::cpu {

float* WeightMemory::allocate(int64_t floats) {
  constexpr int64_t kLargestSpare = int64_t{8} << 20;
  floats = round_up(floats, kLineFloats);
  if (blocks_.empty() || used_ + floats > blocks_.back().element_count()) {
    // Blocks grow with the model. The part of one that is never written takes no memory.
    const int64_t size = floats + std::min(2 * total_, kLargestSpare);
    blocks_.emplace_back(ElementType::kFloat32, dfp::Ints{size});
    used_ = 0;
  }
  float* memory = blocks_.back().elements<float>().data() + used_;
  used_ += floats;
  total_ += floats;
  return memory;
}

}  // namespace mxflow::runtime::cpu
