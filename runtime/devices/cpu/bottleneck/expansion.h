// A bottleneck's first convolution, one slice at a time.
#pragma once

#include "runtime/devices/cpu/gemm/float_product.h"

namespace mxflow::runtime::cpu {

class Expansion {
 public:
  // Takes the convolution's call and then those of its epilogue. The target has its weights.
  static std::optional<Expansion> of(std::span<const Call> calls, const Target& target, Kernel& kernel);

  // Makes the slice's channels of `result.rows` pixels, from `first_pixel` on.
  void run(const Buffers& buffers, const Block& result, int64_t first_pixel, const PanelLayout::Panel& slice,
           int thread) const;

 private:
  Expansion(Product product, Epilogue epilogue, const Target& target, Kernel& kernel);

  Product product_;
  Epilogue epilogue_;
  void (*gemm_)(const GemmBlock&);
  int64_t panel_width_;
  int64_t most_rows_;
  ThreadScratch<const float*> pointers_;
  ThreadScratch<float> patches_;
};

}  // namespace mxflow::runtime::cpu
