// The float32 vector kernels of one instruction set. They know nothing of graphs or threads, never allocate or fail,
// and touch no byte beyond what their arguments describe. All strides count floats.
#pragma once

#include <cstdint>
#include <limits>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/reduction.h"
#include "runtime/devices/cpu/platform/isa.h"

namespace mxflow::runtime::cpu {

// Floats in a cache line.
inline constexpr int64_t kLineFloats = 16;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Bounds applied to a result while it is in registers. A NaN stays NaN.
struct Clamp {
  float low = -kInfinity;
  float high = kInfinity;
};

// The weights that a later kernel will read, which this one fetches from memory as it goes.
struct Upcoming {
  const void* start = nullptr;
  int64_t bytes = 0;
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
  const int64_t* places = nullptr;  // With one tap, `gemm` can read input places[k] in place of k.
  const float* weights = nullptr;   // Each row is `columns` rounded up to whole vectors, and aligned.
  float* output = nullptr;
  int64_t output_stride = 0;
  const float* start = nullptr;  // Null for zeros; a bias, with a stride of 0; or the output, to go on with a sum.
  int64_t start_stride = 0;
  const float* residual = nullptr;  // May be null. It has the output's stride.
  Clamp clamp;
  Upcoming upcoming;  // Unless it is given, as many as this block's, right after them.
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
  int64_t weight_pitch = 0;  // From one tap to the next.
  int64_t input_pitch = 0;   // From one pixel to the next.
  int64_t input_offset = 0;  // Added to each source's input.
  int64_t input_width = 0;
  int64_t output_pitch = 0;
  int64_t output_width = 0;
  int64_t kernel_width = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  const float* bias = nullptr;  // May be null.
  float* output = nullptr;
  Clamp clamp;
};

// One output row of a convolution whose groups each have `group` channels in and out, where that divides the lanes. Its
// window is 3 wide and not dilated. The weights are [vectors of channels, depth, lanes], and a source points to its
// line in the first of those.
struct SmallGroupsRow {
  const DepthwiseSource* sources = nullptr;
  int64_t source_count = 0;
  int64_t channels = 0;
  int64_t group = 0;
  int64_t depth = 0;
  int64_t input_width = 0;
  int64_t output_width = 0;
  int64_t stride = 1;  // 1 or 2.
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

// `x.column_stride` must be 1.
using UnaryKernel = void (*)(const dfp::Unary&, const Matrix& x, const Block& result);
using BinaryKernel = void (*)(const Matrix& a, const Matrix& b, const Block& result);

// The outputs that one Winograd tile gives. At an edge they are fewer than a whole tile's.
struct WinogradTile {
  int64_t offset;  // Of the first one.
  int32_t width;
  int32_t height;
};

// Turns products[point * point_stride + tile * tile_stride + column], whose rows are padded to whole vectors, into
// output[tile's offset + y * y_stride + x * x_stride + column] = clamp(sum + bias[column] + the residual there).
struct WinogradProducts {
  const float* products = nullptr;
  int64_t point_stride = 0;
  int64_t tile_stride = 0;
  const WinogradTile* tiles = nullptr;
  int64_t tile_count = 0;
  int64_t columns = 0;
  int64_t outputs = 0;  // Along a side of a whole tile.
  float* output = nullptr;
  int64_t y_stride = 0;
  int64_t x_stride = 0;
  const float* bias = nullptr;      // May be null.
  const float* residual = nullptr;  // May be null.
  Clamp clamp;
};

// What the input tiles of a layer have in common. A pixel's energy is the sum of gains[channel] * element^2.
struct WinogradInputs {
  int64_t channels = 0;
  int64_t point_stride = 0;
  int64_t lookahead = 0;  // From a pixel to one that a later tile reads, which is prefetched.
  const float* gains = nullptr;
  const int32_t* probes = nullptr;  // Indices of pixels.
  int64_t probe_count = 0;
  float most_ratio = 0;
};

struct WinogradKernels {
  // From one tile's pixels, row by row, to result[point * point_stride + channel]. It pads the channels to whole
  // vectors. It returns true only if the tile's energy is finite, and at most `most_ratio` times that of each probe.
  bool (*transform_inputs)(const WinogradInputs&, const float* const* pixels, float* result);
  void (*measure_energies)(const WinogradInputs&, const float* const* pixels, float* energies);
  void (*transform_products)(const WinogradProducts&);
};

// Casts from a 16-bit floating type to float32, and back to the nearest, with ties to even.
struct HalfKernels {
  void (*widen)(const uint16_t* halves, int64_t count, float* result) = nullptr;
  void (*narrow)(const float* x, int64_t count, uint16_t* result) = nullptr;
};

// As dfp::LayerNorm. The scale and the bias have an element for each column, or are null.
struct Normalization {
  float epsilon = 0;
  bool rms = false;
  const float* scale = nullptr;
  const float* bias = nullptr;
};

struct AttentionKernels;

struct Kernels {
  int64_t lanes;        // Floats in a vector.
  int64_t tile_rows;    // The register tile of `gemm` has this many rows...
  int64_t panel_width;  // ...and this many columns.

  void (*gemm)(const GemmBlock&);
  // The same for one column, whose weights are not padded. It lays the depth across the lanes.
  void (*dots)(const GemmBlock&);
  void (*depthwise)(const DepthwiseRow&);
  void (*small_groups)(const SmallGroupsRow&);
  // For tiles of 4 x 4 or 6 x 6 inputs, or of 6, 8 or 10 in a line.
  WinogradKernels (*find_winograd)(int64_t size, bool is_square);

  // These two give null for a function that has no vector kernel.
  // Exp, sigmoid, SiLU, tanh, erf, ELU and softplus are within a relative 1e-6, down to results of 1e-35. The GELUs are
  // within 1e-6 of max(|x|, 0.01).
  UnaryKernel (*find_unary)(dfp::UnaryFunction);
  BinaryKernel (*find_binary)(dfp::BinaryFunction);
  void (*widen)(const uint8_t* bytes, int64_t count, float* result);
  // Nulls for any other type. The portable path does not narrow to float16.
  HalfKernels (*find_halves)(ElementType);
  // result[p][c] = planes[c * plane_stride + p], for three channels.
  void (*interleave_three)(const float* planes, int64_t plane_stride, int64_t pixels, float* result);

  // result[p][c] = the greatest sources[i][p * source_step + c], or NaN if one is. `count` is at least 1.
  void (*maximum)(const float* const* sources, int64_t count, int64_t source_step, const Block& result);
  // result[c] = the sum of weights[i] * sources[i][c]. A source of weight 0 is left out, even if it is infinite.
  void (*blend)(const float* const* sources, const float* weights, int64_t count, int64_t channels, float* result);

  // These work along `length` elements that lie `stride` apart, on `columns` neighbouring such lines at once.
  // A reduction has one result for each line, and is no product. It also takes a stride of 1, with one column.
  void (*reduce)(dfp::ReduceFunction, const float* x, int64_t length, int64_t stride, int64_t columns, float* result);
  void (*softmax_columns)(const float* x, int64_t length, int64_t stride, int64_t columns, float* result);

  // These work on dense rows. A softmax may do so in place.
  void (*softmax_rows)(const float* x, int64_t rows, int64_t length, float* result);
  void (*normalize_rows)(const float* x, const Normalization&, const Block& result);
  // As dfp::RoundGroups. Null where a vector is shorter than a group.
  void (*round_groups)(const float* x, int64_t rows, int64_t length, float* result);

  // One step of dfp::Cell::kLstm, given x + h @ R. It updates the memory. The peepholes may be null.
  void (*lstm_cell)(const float* gates, const float* peepholes, int64_t hidden, float* memory, float* state);
  // One step of dfp::Cell::kGruResetAfter, given x and h @ R. The bias may be null.
  void (*gru_cell)(const float* inputs, const float* products, const float* bias, const float* previous, int64_t hidden,
                   float* state);

  const AttentionKernels* attention;

  // Does nothing but multiply-adds in registers, to measure their peak rate. Returns how many it did on single floats.
  double (*exercise_fma)(int64_t rounds);
};

// This CPU must support `isa`.
const Kernels& kernels_for(Isa isa);

}  // namespace mxflow::runtime::cpu
