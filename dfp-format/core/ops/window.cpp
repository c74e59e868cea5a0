// The arithmetic of sliding windows.
#include "dfp-format/core/ops/window.h"

#include <algorithm>

namespace mxflow::dfp {
namespace {

// Keeps the product of any two parameters, plus a size, inside 64 bits.
constexpr int64_t kLargestParameter = int64_t{1} << 30;

WindowAxis fit(WindowAxis axis, int64_t input, Padding padding, bool ceil_mode) {
  axis.input = input;
  if (padding != Padding::kExplicit) {
    axis.output = (input + axis.stride - 1) / axis.stride;
    const int64_t total = std::max<int64_t>(0, (axis.output - 1) * axis.stride + axis.extent() - input);
    axis.pad_begin = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
    return axis;
  }
  const int64_t padded = input + axis.pad_begin + axis.pad_end;
  const int64_t room = padded - axis.extent() + (ceil_mode ? axis.stride - 1 : 0);
  // ONNX divides toward zero, which gives one overhanging window where less than a stride is missing.
  if (room <= -axis.stride || padded == 0) {
    invalid("a window of {} does not fit a size of {}, padding included", axis.extent(), padded);
  }
  axis.output = room / axis.stride + 1;
  if (ceil_mode && (axis.output - 1) * axis.stride >= input + axis.pad_begin) --axis.output;
  return axis;
}

}  // namespace

void check_window_list(const Ints& list, std::string_view name, size_t length, int64_t least) {
  if (!list.empty() && list.size() != length) invalid("{} {} must have {} entries", name, to_string(list), length);
  for (const int64_t entry : list) {
    if (entry < least || entry > kLargestParameter) invalid("{} {} are out of range", name, to_string(list));
  }
}

void Window::check(size_t spatial_axes) const {
  if (spatial_axes == 0) invalid("a window needs at least one spatial axis");
  check_window_list(strides, "strides", spatial_axes, 1);
  check_window_list(dilations, "dilations", spatial_axes, 1);
  check_window_list(pads, "pads", 2 * spatial_axes, 0);
  if (padding != Padding::kExplicit && !pads.empty()) invalid("pads cannot be combined with automatic padding");
}

WindowAxis Window::parameters(size_t axis, int64_t kernel) const {
  if (kernel < 1 || kernel > kLargestParameter) invalid("kernel size {} is out of range", kernel);
  WindowAxis result{.kernel = kernel};
  if (!strides.empty()) result.stride = strides[axis];
  if (!dilations.empty()) result.dilation = dilations[axis];
  if (!pads.empty()) {
    result.pad_begin = pads[axis];
    result.pad_end = pads[pads.size() / 2 + axis];
  }
  return result;
}

Dims Window::output_shape(const TensorType& input, const Dims& kernel, bool ceil_mode) const {
  const size_t spatial = kernel.size();
  check(spatial);
  if (input.has_rank() && input.rank() != spatial + 2) {
    invalid("a {}-D window needs an input of rank {}, not {}", spatial, spatial + 2, input.rank());
  }

  Dims shape(spatial + 2);
  shape.front() = input.dim(0);
  shape.back() = input.dim(-1);
  for (size_t index = 0; index < spatial; ++index) {
    if (!kernel[index].is_number()) continue;
    const WindowAxis axis = parameters(index, kernel[index].number());
    const Dim size = input.dim(static_cast<int64_t>(index) + 1);
    if (size.is_number()) {
      shape[index + 1] = fit(axis, size.number(), padding, ceil_mode).output;
    } else if (axis.stride == 1 &&
               (padding != Padding::kExplicit || axis.pad_begin + axis.pad_end + 1 == axis.extent())) {
      shape[index + 1] = size;
    }
  }
  return shape;
}

std::vector<WindowAxis> Window::resolve(const Ints& input, std::span<const int64_t> kernel, bool ceil_mode) const {
  std::vector<WindowAxis> axes;
  axes.reserve(kernel.size());
  for (size_t index = 0; index < kernel.size(); ++index) {
    axes.push_back(fit(parameters(index, kernel[index]), input[index + 1], padding, ceil_mode));
  }
  return axes;
}

}  // namespace mxflow::dfp
