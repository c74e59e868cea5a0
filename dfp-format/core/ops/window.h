// The sliding window that convolution and pooling share.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

// The "same" kinds pad so that output = ceil(input / stride), with an odd element at the end (upper) or the start.
enum class Padding { kExplicit, kSameUpper, kSameLower };
constexpr auto names_of(Padding) { return std::array{"explicit", "same_upper", "same_lower"}; }

// One spatial axis with every size worked out. Tap t of output o reads input o * stride - pad_begin + t * dilation.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  int64_t extent() const { return (kernel - 1) * dilation + 1; }
  int64_t source(int64_t position, int64_t tap) const { return position * stride - pad_begin + tap * dilation; }
  bool inside(int64_t index) const { return index >= 0 && index < input; }
};

// An empty list means strides and dilations of 1, and pads of 0.
struct Window {
  Ints strides;
  Ints dilations;
  Ints pads;  // Every axis's start, then every axis's end. Only with explicit padding.
  Padding padding = Padding::kExplicit;

  void fields(Fields& field) {
    field("strides", strides);
    field("dilations", dilations);
    field("pads", pads);
    field("padding", padding);
  }

  // The shape [batch, spatial..., channels] that sliding `kernel` over `input` gives. Throws if it cannot.
  // With `ceil_mode`, a last window that overhangs the padding counts too, unless it starts beyond the input.
  Dims output_shape(const TensorType& input, const Dims& kernel, bool ceil_mode = false) const;

  // The spatial axes for an input of shape [batch, spatial..., channels], which `output_shape` accepted.
  std::vector<WindowAxis> resolve(const Ints& input, std::span<const int64_t> kernel, bool ceil_mode = false) const;

  // Throws unless the lists suit that many spatial axes.
  void check(size_t spatial_axes) const;
  // The parameters of one axis, without the sizes of the input and the output, and without "same" padding.
  WindowAxis parameters(size_t axis, int64_t kernel) const;
};

// Throws unless a list of a window's parameters is empty, or has `length` entries from `least` to 2^30.
void check_window_list(const Ints& list, std::string_view name, size_t length, int64_t least);

}  // namespace mxflow::dfp
