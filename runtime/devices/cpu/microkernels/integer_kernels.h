// The vector kernels of one instruction set that work on integers, under the same terms as the float32 ones. They have
// the same lanes and register tile. They see every byte as unsigned: a signed one has its top bit flipped first.
#pragma once

#include <optional>
#include <span>
#include "runtime/devices/cpu/microkernels/kernels.h"

namespace mxflow::runtime::cpu {

inline constexpr uint8_t kSignBit = 0x80;

// What a lane multiplies and sums in one step, which always takes four bytes of each operand.
enum class Packing {
  kBytes,  // Four unsigned inputs and signed weights.
  kWords,  // Two of each in 16 bits: half as fast, but right for any weights.
};

// sums[m][n] = start[n] + the sum over t, k of step k at inputs[m] + input_offset + tap_offsets[t], and that of
// weights[t * steps + k][n]. The rows of the weights and the sums, and `start`, are padded to whole vectors.
struct IntegerGemmBlock {
  int64_t rows = 0;  // `inputs` and `sums` must go on to a multiple of Kernels::tile_rows.
  int64_t columns = 0;
  const uint8_t* const* inputs = nullptr;
  int64_t input_offset = 0;
  std::span<const int64_t> tap_offsets;
  int64_t steps = 0;
  const int32_t* weights = nullptr;
  const int32_t* start = nullptr;
  int32_t* sums = nullptr;
};

// The outputs that a depthwise kernel makes at once. It reads and writes whole runs, and whole vectors of channels.
inline constexpr int64_t kDepthwiseRun = 7;

// Neighbouring outputs of a depthwise convolution whose input holds its padding. The rows of the weights, which are one
// for each tap, and of the sums, and `start`, are padded to whole vectors. A weight must fit 16 bits.
struct IntegerDepthwiseRow {
  const uint8_t* input = nullptr;
  std::span<const int64_t> line_offsets;  // Of each row of the window.
  int64_t channels = 0;
  int64_t outputs = 0;
  int64_t kernel_width = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  const int32_t* weights = nullptr;
  const int32_t* start = nullptr;
  int32_t* sums = nullptr;
};

// real = ((byte ^ flip) - (zero_point ^ flip)) * scale
struct ByteFormat {
  float scale = 1;
  uint8_t zero_point = 0;
  uint8_t flip = 0;
};

// Takes a block to floats, through some steps in the order below, and perhaps to bytes. Strides count elements.
struct Conversion {
  enum class Kind { kNone, kFloats, kBytes, kSums };
  struct Operand {
    Kind kind = Kind::kNone;
    const void* data = nullptr;
    int64_t stride = 0;
    ByteFormat format;  // Of bytes. Sums use its scale if there are no `scales`.
  };

  int64_t rows = 0;
  int64_t columns = 0;
  Operand source;
  // These three are for sums alone, and may be null. The first two have an element for each column.
  const float* scales = nullptr;
  const float* bias = nullptr;
  const dfp::Unary* snap = nullptr;
  Operand addend;
  Clamp clamp;
  void* result = nullptr;  // It may be the source, unless that is bytes.
  int64_t result_stride = 0;
  std::optional<ByteFormat> result_format;
  bool divides = false;  // Floats are divided by the result's scale, where otherwise its reciprocal multiplies them.
};

struct IntegerKernels {
  // Whether bytes are right for all weights. Otherwise two products are first summed in 16 bits, which can saturate.
  bool sums_bytes_exactly;
  int32_t byte_offset;  // What `byte_gemm` takes off each input.
  void (*byte_gemm)(const IntegerGemmBlock&);
  void (*word_gemm)(const IntegerGemmBlock&);
  void (*depthwise)(const IntegerDepthwiseRow&);
  // start[n] = bias[n] - zero_point * weight_sums[n], where the bias may be null. The other two are padded.
  void (*start_sums)(const int32_t* bias, int32_t zero_point, const int32_t* weight_sums, int64_t count,
                     int32_t* start);
  void (*convert)(const Conversion&);
  // These copy `count` bytes, each xor `flip`, to bytes and to 16-bit words.
  void (*copy_bytes)(const uint8_t* source, int64_t count, uint8_t flip, uint8_t* target);
  void (*copy_to_words)(const uint8_t* source, int64_t count, uint8_t flip, uint8_t* target);
  // result[c] = the greatest sources[i][offset + c]. `count` is at least 1.
  void (*maximum)(const uint8_t* const* sources, int64_t count, int64_t offset, int64_t channels, uint8_t flip,
                  uint8_t* result);
  // Widens the range until it holds the elements. A NaN among them becomes its upper end, and stays there.
  void (*widen_range)(const float* x, int64_t count, Clamp& range);
};

// This CPU must support `isa`.
const IntegerKernels& integer_kernels_for(Isa isa);

}  // namespace mxflow::runtime::cpu
