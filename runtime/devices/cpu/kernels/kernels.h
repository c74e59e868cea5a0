// The float32 vector kernels of one instruction set. They know nothing of graphs or threads, never allocate or fail,
// and touch no byte beyond what their arguments describe. All strides count floats.
#pragma once

#include <cstdint>
#include <limits>

#include "dfp-format/ops/elementwise.h"
#include "runtime/devices/cpu/isa.h"

namespace mxflow::runtime::cpu {

// Floats in a cache line.
inline constexpr int64_t kLineFloats = 16;

// The functions that have vector kernels.
constexpr bool is_tuned(dfp::UnaryFunction function) { return function <= dfp::UnaryFunction::kSqrt; }
constexpr bool is_tuned(dfp::BinaryFunction function) { return function <= dfp::BinaryFunction::kMaximum; }

// Bounds applied to a result while it is in registers. A NaN stays NaN.
struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// A block of rows times one panel of packed weights:
//   output[m][n] = clamp(start[m][n] + residual[m][n] + sum over t, k of
//                        inputs[t * tap_stride + m][input_offset + k] * weights[t * depth + k][n])
// A matrix product has one tap, and a convolution one for each position of its window.
struct GemmBlock {
  int64_t rows = 0;
  int64_t columns = 0;  // At most Kernels::panel_width.
  int64_t taps = 1;
  int64_t depth = 0;
  const float* const* inputs = nullptr;
  int64_t tap_stride = 0;
  int64_t input_offset = 0;
  const float* weights = nullptr;  // Each row is `columns` rounded up to whole vectors, and aligned.
  float* output = nullptr;
  int64_t output_stride = 0;
  const float* start = nullptr;  // Null for zeros; a bias, with a stride of 0; or the output, to go on with a sum.
  int64_t start_stride = 0;
  const float* residual = nullptr;  // May be null. It has the output's stride.
  Clamp clamp;
};

// One row of a window that lies inside the input, and its weights [kernel_width, channels].
struct DepthwiseSource {
  const float* input;
  const float* weights;
};

// One output row of a depthwise convolution, channels innermost.
struct DepthwiseRow {
  const DepthwiseSource* sources = nullptr;
  int64_t source_count = 0;
  int64_t channels = 0;
  int64_t input_width = 0;
  int64_t output_width = 0;
  int64_t kernel_width = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  const float* bias = nullptr;  // May be null.
  float* output = nullptr;
  Clamp clamp;
};

// An operand of an element-wise kernel. `column_stride` is 1, or 0 to repeat one element along each row.
struct Matrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// The result of an element-wise kernel. It may be one of the operands.
struct Block {
  float* data = nullptr;
  int64_t row_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

struct Kernels {
  int64_t lanes;        // Floats in a vector.
  int64_t tile_rows;    // The register tile of `gemm` has this many rows...
  int64_t panel_width;  // ...and this many columns.

  void (*gemm)(const GemmBlock&);
  void (*depthwise)(const DepthwiseRow&);

  // `x.column_stride` must be 1. Exp, sigmoid and SiLU are within a relative 1e-6, down to results of 1e-35.
  void (*unary)(const dfp::Unary&, const Matrix& x, const Block& result);
  void (*binary)(dfp::BinaryFunction, const Matrix& a, const Matrix& b, const Block& result);
  void (*widen)(const uint8_t* bytes, int64_t count, float* result);

  // result[c] = the greatest sources[i][c], or NaN if one is. `count` is at least 1.
  void (*maximum)(const float* const* sources, int64_t count, int64_t channels, float* result);
  // result[c] = the sum of weights[i] * sources[i][c]. A source of weight 0 is left out, even if it is infinite.
  void (*blend)(const float* const* sources, const float* weights, int64_t count, int64_t channels, float* result);

  // These work along `length` elements that lie `stride` apart, on `columns` neighbouring such lines at once.
  // A stride of 1 goes with one column. The mean has one result for each line.
  void (*mean)(const float* x, int64_t length, int64_t stride, int64_t columns, float* result);
  void (*softmax)(const float* x, int64_t length, int64_t stride, int64_t columns, float* result);

  // Does nothing but multiply-adds in registers, to measure their peak rate. Returns how many it did on single floats.
  double (*exercise_fma)(int64_t rounds);
};

// This CPU must support `isa`.
const Kernels& kernels_for(Isa isa);

}  // namespace mxflow::runtime::cpu
