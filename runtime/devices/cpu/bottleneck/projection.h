// A bottleneck's last, pointwise convolution, which gets its input one slice of channels at a time.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"

namespace mxflow::runtime::cpu {

class Projection {
 public:
  // Takes the convolution's call and then those of its epilogue. No block of input has more than `most_pixels`.
  static std::optional<Projection> of(std::span<const Call> calls, int64_t most_pixels, int64_t groups,
                                      const Target& target, Kernel& kernel);

  // A slice of the input's channels, and its place in its group. Each group has sums of its own.
  struct Term {
    PanelLayout::Panel slice;
    int64_t group;
    bool is_first;
    bool is_last;
  };

  void add(const Buffers& buffers, const Block& input, int64_t first_pixel, const Term& term, int thread) const;
  // After all terms. It may use all threads.
  void add_groups(const Buffers& buffers) const;

 private:
  Projection(const Call& call, Epilogue epilogue, int64_t most_pixels, int64_t groups, const Target& target,
             Kernel& kernel);
  float* sums_of(const Buffers& buffers, int64_t group, const PanelLayout::Panel& panel, int64_t pixel) const;

  const Kernels& kernels_;
  void (*finish_)(const float* sums, const PanelOutput&);
  Epilogue epilogue_;
  std::vector<PanelLayout::Panel> panels_;
  int64_t pixels_;
  std::vector<float> ones_;  // One for each group.
  ThreadScratch<const float*> pointers_;
  ThreadScratch<float> sums_;  // Of group g, with thread g: [panels, pixels, panel width].
  ThreadScratch<float> total_;
  Tasks adding_;
};

}  // namespace mxflow::runtime::cpu
