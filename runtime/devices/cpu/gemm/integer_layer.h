// What the dense and the depthwise integer kernels share: their operands as they read them, and where their sums go.
#pragma once

#include "runtime/devices/cpu/gemm/converting_chain.h"
#include "runtime/devices/cpu/gemm/padded_input.h"

namespace mxflow::runtime::cpu {

// Its `bytes` are the memory of IntegerWeights.
struct PackedIntegers : Packed {
  Packing packing = Packing::kWords;
};

class IntegerLayer {
 public:
  // For an integer product's call and those of its epilogue. Nothing if a kernel cannot take them.
  static std::optional<IntegerLayer> match(std::span<const Call> calls, const Target& target, Kernel& kernel);

  // Weights that are not constant are packed in each frame.
  void prepare(const Buffers& buffers) const;
  const int32_t* weights(const Buffers& buffers) const {
    return is_constant_ ? buffers.input<int32_t>(1) : packed_.in(buffers, 0);
  }
  // The sums start from the bias, less what the input's zero point will add to them.
  void start_sums(const Buffers& buffers, Range columns, int32_t* start) const;
  void finish(const Buffers& buffers, Range rows, Range columns, int32_t* sums) const;

  const Kernels& kernels;
  const IntegerKernels& integer_kernels;
  IntegerShape shape;
  Packing packing;
  int64_t pixels;
  PaddedInput input;

 private:
  IntegerLayer(const Call& call, std::optional<ConvertingChain> chain, const Target& target, Kernel& kernel);

  std::optional<ConvertingChain> chain_;
  bool is_constant_;
  int64_t sums_offset_;  // In the weights.
  ThreadScratch<int32_t> packed_;
  bool has_signed_weights_;
  bool has_zero_points_;
  bool has_zero_point_list_;
  bool has_bias_;
};

}  // namespace mxflow::runtime::cpu
