// The element-wise steps that follow a convolution or matrix product, applied while its result is still in cache.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "runtime/devices/cpu/kernels/kernels.h"
#include "runtime/devices/cpu/tasks.h"

namespace mxflow::runtime::cpu {

// The result is seen as a matrix. A bias, a residual and a clamp, in that order, are applied in registers; what is
// left runs over each finished block.
class Epilogue {
 public:
  struct Options {
    int64_t columns = 1;         // Of the matrix.
    std::optional<size_t> bias;  // The first call's own, as an index into its inputs.
    bool adds_residual = true;   // Whether the kernel can, in registers.
  };

  // The epilogue made of all calls but the first, or nothing if they are no plain chain of steps on the whole result.
  static std::optional<Epilogue> match(std::span<const Call> calls, const Options& options, const Kernels& kernels);

  // Null if there is none.
  const float* bias(const Buffers& buffers) const { return bias_ ? buffers.input<float>(*bias_) : nullptr; }
  const float* residual(const Buffers& buffers) const { return residual_ ? buffers.input<float>(*residual_) : nullptr; }
  Clamp clamp() const { return clamp_.value_or(Clamp{}); }

  // Applies the steps that are left to a block of the output.
  void finish(const Buffers& buffers, Range rows, Range columns) const;

 private:
  struct BinaryStep {
    dfp::BinaryFunction function;
    size_t operand;  // An index into Buffers::inputs.
    int64_t row_stride;
    int64_t column_stride;
    bool operand_first;
  };

  Epilogue(const Options& options, const Kernels& kernels)
      : kernels_(&kernels), columns_(options.columns), bias_(options.bias) {}
  void add(const dfp::Unary& step);
  void add(const BinaryStep& step, bool adds_residual);

  const Kernels* kernels_;
  int64_t columns_;
  std::optional<size_t> bias_;
  std::optional<size_t> residual_;
  std::optional<Clamp> clamp_;
  std::vector<std::variant<dfp::Unary, BinaryStep>> steps_;
};

}  // namespace mxflow::runtime::cpu
