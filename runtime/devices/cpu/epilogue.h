// The element-wise steps that follow a convolution or matrix product, applied while its result is still in cache.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "runtime/devices/cpu/kernels/kernels.h"
#include "runtime/devices/cpu/tasks.h"

namespace mxflow::runtime::cpu {

// The strides with which `operand` broadcasts over `result` seen as a matrix, if two strides can express that.
std::optional<Matrix> as_matrix(const dfp::TensorType& operand, const dfp::TensorType& result, int64_t columns);

// The result is seen as a matrix. A bias, a residual and a clamp, in that order, are applied in registers; what is
// left runs over each finished block.
class Epilogue {
 public:
  struct Options {
    int64_t columns = 1;         // Of the matrix.
    std::optional<size_t> bias;  // The first call's own, as an index into its inputs.
    bool adds_residual = true;   // Whether the kernel can, in registers.
  };

  // For a convolution of either kind.
  static Options after_window(const Call& call);

  // The epilogue made of all calls but the first, or nothing if they are no plain chain of steps on the whole result.
  static std::optional<Epilogue> match(std::span<const Call> calls, const Options& options, const Kernels& kernels);

  // The same for calls that are all element-wise: its steps start from the first call's input `source`, which must be
  // as large as the result, and none is left to the registers.
  static std::optional<Epilogue> match_chain(std::span<const Call> calls, size_t source, int64_t columns,
                                             const Kernels& kernels);

  // Null if there is none.
  const float* bias(const Buffers& buffers) const { return bias_ ? buffers.input<float>(*bias_) : nullptr; }
  const float* residual(const Buffers& buffers) const { return residual_ ? buffers.input<float>(*residual_) : nullptr; }
  Clamp clamp() const { return clamp_.value_or(Clamp{}); }

  bool has_steps() const { return !steps_.empty(); }
  // Applies the steps that are left to a block of the output. Its `rows.size()` rows lie `row_step` apart.
  void finish(const Buffers& buffers, Range rows, Range columns, int64_t row_step = 1) const;

 private:
  struct UnaryStep {
    UnaryKernel kernel;
    dfp::Unary op;
  };

  struct BinaryStep {
    BinaryKernel kernel;
    size_t operand;  // An index into Buffers::inputs.
    int64_t row_stride;
    int64_t column_stride;
    bool operand_first;
  };

  Epilogue(const Options& options, const Kernels& kernels)
      : kernels_(&kernels), columns_(options.columns), bias_(options.bias), adds_residual_(options.adds_residual) {}

  // These return false if a call is no such step. A step works on its input `position`.
  bool add_following(std::span<const Call> calls);
  bool add(std::span<const Call> calls, const Call& call, size_t position, size_t first_input);

  const Kernels* kernels_;
  int64_t columns_;
  std::optional<size_t> bias_;
  bool adds_residual_;
  std::optional<size_t> source_;  // Of a chain.
  std::optional<size_t> residual_;
  std::optional<Clamp> clamp_;
  std::vector<std::variant<UnaryStep, BinaryStep>> steps_;
};

}  // namespace mxflow::runtime::cpu
