// The arithmetic of sliding windows.
#include "dfp-format/ops/window.h"

#include <algorithm>

namespace mxflow::dfp {
namespace {

// Keeps the product of any two parameters, plus a size, inside 64 bits.
constexpr int64_t kLargestParameter = int64_t{1} << 30;

void check_list(const Ints& list, std::string_view name, size_t length, int64_t least) {
  if (!list.empty() && list.size() != length) invalid("{} {} must have {} entries", name, to_string(list), length);
  for (const int64_t entry : list) {
    if (entry < least || entry > kLargestParameter) invalid("{} {} are out of range", name, to_string(list));
  }
}

// Everything but the sizes of the input and the output, and "same" padding.
WindowAxis parameters(const Window& window, size_t axis, int64_t kernel) {
  WindowAxis result{.kernel = kernel};
  if (!window.strides.empty()) result.stride = window.strides[axis];
  if (!window.dilations.empty()) result.dilation = window.dilations[axis];
  if (!window.pads.empty()) {
    result.pad_begin = window.pads[axis];
    result.pad_end = window.pads[window.pads.size() / 2 + axis];
  }
  return result;
}

int64_t extent(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

WindowAxis fit(WindowAxis axis, int64_t input, Padding padding, bool ceil_mode) {
  axis.input = input;
  if (padding != Padding::kExplicit) {
    axis.output = (input + axis.stride - 1) / axis.stride;
    const int64_t total = std::max<int64_t>(0, (axis.output - 1) * axis.stride + extent(axis) - input);
    axis.pad_begin = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
    return axis;
  }
  const int64_t padded = input + axis.pad_begin + axis.pad_end;
  const int64_t room = padded - extent(axis) + (ceil_mode ? axis.stride - 1 : 0);
  // ONNX divides toward zero, which gives one overhanging window where less than a stride is missing.
  if (room <= -axis.stride || padded == 0) {
    invalid("a window of {} does not fit a size of {}, padding included", extent(axis), padded);
  }
  axis.output = room / axis.stride + 1;
  if (ceil_mode && (axis.output - 1) * axis.stride >= input + axis.pad_begin) --axis.output;
  return axis;
}

}  // namespace

Dims Window::output_shape(const TensorType& input, const Dims& kernel, bool ceil_mode) const {
  const size_t spatial = kernel.size();
  if (spatial == 0) invalid("a window needs at least one spatial axis");
  if (input.has_rank() && input.rank() != spatial + 2) {
    invalid("a {}-D window needs an input of rank {}, not {}", spatial, spatial + 2, input.rank());
  }
  check_list(strides, "strides", spatial, 1);
  check_list(dilations, "dilations", spatial, 1);
  check_list(pads, "pads", 2 * spatial, 0);
  if (padding != Padding::kExplicit && !pads.empty()) invalid("pads cannot be combined with automatic padding");

  Dims shape(spatial + 2);
  shape.front() = input.dim(0);
  shape.back() = input.dim(-1);
  for (size_t index = 0; index < spatial; ++index) {
    if (!kernel[index].is_number()) continue;
    if (kernel[index].number() < 1 || kernel[index].number() > kLargestParameter) {
      invalid("kernel size {} is out of range", to_string(kernel));
    }
    const WindowAxis axis = parameters(*this, index, kernel[index].number());
    const Dim size = input.dim(static_cast<int64_t>(index) + 1);
    if (size.is_number()) {
      shape[index + 1] = fit(axis, size.number(), padding, ceil_mode).output;
    } else if (axis.stride == 1 &&
               (padding != Padding::kExplicit || axis.pad_begin + axis.pad_end + 1 == extent(axis))) {
      shape[index + 1] = size;
    }
  }
  return shape;
}

std::vector<WindowAxis> Window::resolve(const Ints& input, std::span<const int64_t> kernel, bool ceil_mode) const {
  std::vector<WindowAxis> axes;
  axes.reserve(kernel.size());
  for (size_t index = 0; index < kernel.size(); ++index) {
    axes.push_back(fit(parameters(*this, index, kernel[index]), input[index + 1], padding, ceil_mode));
  }
  return axes;
}

}  // namespace mxflow::dfp
