// Squeeze-and-excite within a bottleneck: the picture is summed while it is made.
#pragma once

#include "runtime/devices/cpu/bottleneck/division.h"
#include "runtime/devices/cpu/rows/pipeline.h"

namespace mxflow::runtime::cpu {

class Gate {
 public:
  // `stages` are those of Bottleneck::gate.
  static std::optional<Gate> of(std::span<const Stage> stages, const Division& division, const StageKernels& device,
                                const Target& target, Kernel& kernel);
  // Reserves its layers' scratch, after all other of the kernel's.
  void reserve_last(Kernel& kernel);

  // Adds a block's pixels to their band's sums. The bands count through the batch.
  void add(const Buffers& buffers, const Block& block, int64_t band, int64_t channel, bool is_first, int thread) const;
  // Makes the gate from the sums, and may use all threads. The buffers' inputs start with those of the stages.
  void run(const Buffers& buffers) const;
  void apply(const Buffers& buffers, const Matrix& pixels, int64_t item, int64_t channel, const Block& result) const;

 private:
  struct Layer {
    Kernel kernel;
    size_t first_input;
    size_t inputs;
    ThreadScratch<float> result;
  };

  Gate(const Call& mean, const Division& division, const Target& target, Kernel& kernel);

  const Kernels& kernels_;
  BinaryKernel add_;
  BinaryKernel multiply_;
  int64_t batch_;
  int64_t bands_;
  int64_t channels_;
  float share_;  // Of a pixel in the mean.
  ThreadScratch<float> block_sums_;
  ThreadScratch<float> band_sums_;
  ThreadScratch<float> means_;
  std::vector<Layer> layers_;
  std::optional<ThreadScratch<const void*>> inputs_;
  size_t scratch_offset_ = 0;
  size_t thread_offset_ = 0;
};

}  // namespace mxflow::runtime::cpu
