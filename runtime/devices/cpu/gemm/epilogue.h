// The element-wise steps that follow a convolution or matrix product, applied while its result is still in cache.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/devices/cpu/microkernels/narrow_kernels.h"
#include "runtime/devices/cpu/platform/tasks.h"

namespace mxflow::runtime::cpu {

// The strides with which `operand` broadcasts over `result` seen as a matrix, if two strides can express that.
std::optional<Matrix> as_matrix(const dfp::TensorType& operand, const dfp::TensorType& result, int64_t columns);

// A unary or a binary that runs over blocks of a matrix.
class ElementwiseStep {
 public:
  // It works on the call's input `position`. The call's inputs start at `first_input` in Buffers::inputs.
  static std::optional<ElementwiseStep> of(const Call& call, size_t position, size_t first_input, int64_t columns,
                                           const Kernels& kernels);

  // These say whether it adds or multiplies by such an operand, and give that as an index into Buffers::inputs.
  bool adds_bias() const { return adds() && strides_.row_stride == 0; }
  bool adds_residual() const { return adds() && strides_.row_stride != 0; }
  bool scales() const { return function_ == dfp::BinaryFunction::kMultiply && strides_.row_stride == 0; }
  bool is_by_column() const { return strides_.column_stride == 1; }
  size_t operand() const { return operand_; }

  // The block starts at that row and column of the matrix, and its rows lie `row_step` apart there.
  void run(const Buffers& buffers, const Matrix& x, const Block& result, int64_t row, int64_t column,
           int64_t row_step = 1) const;

 private:
  bool adds() const { return function_ == dfp::BinaryFunction::kAdd && is_by_column(); }

  UnaryKernel unary_ = nullptr;
  dfp::Unary op_;
  BinaryKernel binary_ = nullptr;
  std::optional<dfp::BinaryFunction> function_;
  size_t operand_ = 0;
  Matrix strides_{.column_stride = 0};
  bool is_operand_first_ = false;
};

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

  // Where a kernel puts those sums, with these three.
  PanelOutput output_of(const Buffers& buffers, Range rows, Range columns) const;

  bool has_steps() const { return !steps_.empty(); }
  // Applies the steps that are left to a block of the output. Its `rows.size()` rows lie `row_step` apart.
  void finish(const Buffers& buffers, Range rows, Range columns, int64_t row_step = 1) const;
  // The same for a block that lies elsewhere, and starts at that row and column of the result. It is no chain's.
  void finish_in(const Buffers& buffers, const Block& block, int64_t row, int64_t column) const {
    for (const ElementwiseStep& step : steps_) step.run(buffers, {block.data, block.row_stride}, block, row, column);
  }

 private:
  Epilogue(const Options& options, const Kernels& kernels)
      : kernels_(&kernels), columns_(options.columns), bias_(options.bias), adds_residual_(options.adds_residual) {}

  // These return false if a call is no such step. A step works on its input `position`.
  bool add_following(std::span<const Call> calls);
  bool add(const Call& call, size_t position, size_t first_input);

  const Kernels* kernels_;
  int64_t columns_;
  std::optional<size_t> bias_;
  bool adds_residual_;
  std::optional<size_t> source_;  // Of a chain.
  std::optional<size_t> residual_;
  std::optional<Clamp> clamp_;
  std::vector<ElementwiseStep> steps_;
};

}  // namespace mxflow::runtime::cpu
