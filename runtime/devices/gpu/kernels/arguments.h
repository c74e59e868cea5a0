// What the host passes to the kernels by value. This file is also part of the kernels, and so has only 32-bit members.
#ifndef LANES
#pragma once
namespace mxflow::runtime::gpu {
#endif

// NOLINTBEGIN(performance-enum-size)
enum {
  kBlockBytes = 64,  // The unit of a tensor's offset in its buffer.
  kMostAxes = 6,
  kMostSteps = 9,
  kMostOperands = 6,  // The tensors that steps read.
  kMostGroupItems = 256,
  kDepthwiseRun = 4,  // The outputs that a work-item makes.
  kTransposeTile = 32,
  // A work-group takes so many rows through blocks of so many keys, for so many columns of the values.
  kAttentionRows = 16,
  kAttentionKeys = 64,
  kAttentionWidth = 128,
  kStripColumns = 32,  // As in dfp::PackedMatrix.
};

// The kinds of floats: float32, float16 and bfloat16.
enum { kSingle, kHalf, kBrain };

// A step's function is a dfp::UnaryFunction, or a dfp::BinaryFunction counted from kFirstBinary, or one of these.
enum { kFirstBinary = 64, kLoad = 96, kFirstComparison, kSelect = 112, kCast, kWrappingCast, kQuantize, kDequantize };
// NOLINTEND(performance-enum-size)

// Divides numbers below 2^31 by `size`, with a multiplication and a shift.
struct Divisor {
  unsigned size;
  unsigned magic;
  unsigned shift;
};

// A loop nest over up to three tensors, with the innermost axis first.
struct Loop {
  int rank;
  int count;  // Of all its iterations.
  struct Divisor sizes[kMostAxes];
  int firsts[3];
  int strides[kMostAxes][3];
};

struct ElementStep {
  int function;
  int operand;  // Or -1, where a binary function takes `alpha`.
  int is_operand_first;
  float alpha;
  float beta;
  int column_stride;  // 0 or 1.
  int row_strides[3];
};

// What happens to each element of a matrix. A row's number stands for three axes, with the innermost first.
struct Steps {
  int count;
  struct Divisor row_sizes[2];
  struct ElementStep steps[kMostSteps];
};

// Tap t at position p reads input origin + p * stride + t * dilation, with the weights of tap first_tap + t * tap_step,
// for output first_output + p * output_step. Only a phase of a transposed convolution skips taps and outputs.
struct Axis {
  struct Divisor positions;
  struct Divisor taps;
  int input;
  int origin;
  int stride;
  int dilation;
  int all_taps;
  int first_tap;
  int tap_step;
  int output;
  int first_output;
  int output_step;
  int padded_end;  // Of the input.
};

struct Window {
  struct Axis x;
  struct Axis y;
  struct Axis z;
  int rows;  // The positions in all items of the batch.
  int input_channels;
  int output_channels;
};

// Slices are the groups of a convolution, or the matrices of a batch. Their loop has the offsets of the input and the
// weights.
struct Product {
  struct Window window;
  struct Loop slices;
  struct Divisor channels;  // That a slice reads.
  int columns;              // That a slice makes.
  int depth;                // The taps times the channels.
  int is_plain;             // Whether row r is just input row r times the weights.
  int slice_rows;           // How far the result moves from one slice to the next.
  int slice_columns;
  int weight_count;
};

// A tensor [outer, length, inner], whose lines are each shared by a team of work-items.
struct Lines {
  int outer;
  int length;
  int inner;
  int team;
};

// As in dfp::Attention. An operand whose batch axis broadcasts has a step of 0 from one sequence to the next.
struct Attention {
  int queries;
  int heads;
  int groups;
  int keys;
  int size;
  int width;
  int parts;
  int part_keys;
  int query_sequence_step;  // In queries.
  int keys_sequence_step;   // These two are in sequences.
  int values_sequence_step;
  int bias_strides[4];
  int cache_kind;
  float scale;
  float soft_cap;
  int window;
  int zeroed;
  int is_causal;
  int has_heads_outer;
  int bias_replaces;
  int has_bias;
  int has_starts;
  int has_ends;
  int has_sinks;
};

// A work-item moves `bytes`, and a step has `step` of those.
struct Appending {
  struct Divisor step;
  struct Divisor length;
  int count;
  int bytes;
  int heads;
  int past_length;
  int steps;
  int has_starts;
};

struct Rotation {
  struct Loop rows;
  struct Divisor size;
  int pairs;
  int is_interleaved;
  int is_per_element;
};

struct Packing {
  int depth;
  int columns;
  int bits;
  struct Divisor block_size;
  int run;  // The rows that a task takes at a time. They lie in one block.
  int scale_kind;
  int point_bytes;  // Of each zero point, or 0 if they are all the usual one.
  float usual_point;
  int has_codebook;
  float codebook[16];
};

// Along each axis, an output has `taps` pairs of an index and a weight in a table, from `first_pair` on.
struct ResizedAxis {
  struct Divisor output;
  int input;
  int taps;
  int first_pair;
};

struct Resizing {
  struct ResizedAxis x;
  struct ResizedAxis y;
  struct ResizedAxis z;
  int pixels;
  int channels;
};

// Along each axis of the loop, results [before, before + kept) are the inputs.
struct Padding {
  struct Loop loop;
  int before[kMostAxes];
  int kept[kMostAxes];
  int mode;
  int has_value;  // Otherwise the constant is 0.
};

// A type as the kernels for any elements know it.
struct Element {
  int bytes;
  int is_float;
  int is_signed;
  int is_bool;
  int float_kind;
};

struct Mixed {
  struct Loop loop;
  int function;
  struct Element operands[3];  // An absent one has no bytes.
  struct Element result;
};

#ifndef LANES
}  // namespace mxflow::runtime::gpu
#endif
