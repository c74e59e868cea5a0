// The work that a GPU maker's libraries may take on, in plain sizes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace mxflow::runtime::gpu {

// How a product multiplies. It always sums in float32.
enum class Precision : uint8_t {
  kFloat32,  // No factor is rounded, so no tensor core may be used.
  kTf32,     // The factors are stored as float32, and may be rounded to 10 bits after the point.
  kHalf,     // The factors are stored as float16.
};

// result = relu(product + addend + bias), with any of the three left out. Those tensors are float32.
struct Epilogue {
  bool has_bias = false;    // One for each column or output channel.
  bool has_addend = false;  // Of the result's shape, and apart from it.
  bool has_relu = false;

  auto operator<=>(const Epilogue&) const = default;
};

// Row-major matrices [rows, depth] times [depth, columns], for a dense float32 result [batch, rows, columns].
struct ProductShape {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;
  int64_t input_stride = 0;  // In elements, from one matrix of the batch to the next. It may be 0.
  int64_t weights_stride = 0;
  Precision precision = Precision::kFloat32;
  Epilogue epilogue;

  auto operator<=>(const ProductShape&) const = default;
};

// Tap t of narrow position n meets wide position n * stride - pad_begin + t * dilation.
struct ConvolutionAxis {
  int64_t wide = 1;
  int64_t narrow = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  auto operator<=>(const ConvolutionAxis&) const = default;
};

// A convolution takes the dense tensor [batch, wide..., wide_channels] to [batch, narrow..., narrow_channels], and its
// transpose goes the other way. For both, the weights are [narrow_channels, kernel..., wide_channels / groups].
struct ConvolutionShape {
  int64_t batch = 1;
  int64_t wide_channels = 1;
  int64_t narrow_channels = 1;
  int64_t groups = 1;
  int64_t rank = 2;  // From 1 to 3. So many of the axes count, with the outermost first.
  std::array<ConvolutionAxis, 3> axes;
  bool is_transposed = false;
  Precision precision = Precision::kFloat32;  // In half, the result is float16 too, and there can be no epilogue.
  Epilogue epilogue;

  auto operator<=>(const ConvolutionShape&) const = default;
};

// softmax(scale * q @ transpose(k)) @ v for each head, where each group of k and v serves a run of heads. All
// tensors are dense float16: q [batch, queries, heads, size], k [batch, keys, groups, size], v [batch, keys, groups,
// width] and the result [batch, queries, heads, width]. Planning one may compile for a second.
struct AttentionShape {
  int64_t batch = 1;
  int64_t heads = 1;
  int64_t groups = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t size = 1;
  int64_t width = 1;
  float scale = 1;

  auto operator<=>(const AttentionShape&) const = default;
};

// A routine's arguments, in this order. Each is aligned to 64 bytes, or is null if the routine has no use for it.
// Attention's queries are the input, and its keys the weights.
enum RoutineArgument : uint8_t { kInput, kWeights, kValues, kBias, kAddend, kResult, kWorkspace, kRoutineArguments };

// The workspace has so many bytes more than the routine asks for, so that the backend can align it.
inline constexpr size_t kWorkspaceAlignment = 256;

// One call of a library, planned for one shape. It gives the same bits in every run, and any thread may use it.
struct Routine {
  virtual ~Routine() = default;

  size_t workspace_bytes = 0;
};

}  // namespace mxflow::runtime::gpu
