// Rules of convolution, its transpose, the matrix product and the determinant.
#include "dfp-format/core/ops/linear.h"

#include <algorithm>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

// The rule of both convolutions. `slide(x, kernel)` gives the result's shape, but for its channels.
template <class Slide>
Types infer_convolution(const Operands& operands, int64_t groups, const Slide& slide) {
  operands.require_same_element(0, 1);
  if (operands.has(2)) operands.require_same_element(0, 2);
  if (groups < 1 || groups > kMaxElements) invalid("{} groups are out of range", groups);
  const TensorType& x = operands.type(0);
  const TensorType& weights = operands.type(1);
  if (!weights.has_rank()) return {{x.element, x.has_rank() ? std::optional(Dims(x.rank())) : std::nullopt}};
  if (weights.rank() < 3) invalid("the weights must have rank 3 or more, not {}", weights.rank());

  Dims shape = slide(x, Dims(weights.shape->begin(), weights.shape->end() - 2));
  const Dim channels = x.dim(-1);
  if (channels.is_number() &&
      (channels.number() % groups != 0 || conflict(channels.number() / groups, weights.dim(-2)))) {
    invalid("the input has {} channels, but the weights take {} in each of {} groups", channels.number(),
            weights.dim(-2).is_number() ? std::to_string(weights.dim(-2).number()) : "an equal share", groups);
  }
  shape.back() = weights.dim(-1);
  if (shape.back().is_number() && shape.back().number() % groups != 0) {
    invalid("{} output channels do not divide into {} groups", shape.back().number(), groups);
  }
  if (operands.has(2) && !compatible(operands.type(2), {x.element, Dims{shape.back()}})) {
    invalid("the bias is {}, but the output channels are {}", to_string(operands.type(2)),
            to_string(Dims{shape.back()}));
  }
  return {{x.element, std::move(shape)}};
}

WindowAxis transposed_axis(const ConvTranspose& op, size_t index, int64_t size, int64_t kernel) {
  WindowAxis axis = op.window.parameters(index, kernel);
  if (size > kMaxElements / axis.stride) invalid("a size of {} is too large for a stride of {}", size, axis.stride);
  axis.output = size;
  const int64_t full =
      (size - 1) * axis.stride + axis.extent() + (op.output_padding.empty() ? 0 : op.output_padding[index]);
  if (op.window.padding == Padding::kExplicit) {
    axis.input = full - axis.pad_begin - axis.pad_end;
    if (axis.input < 0) invalid("pads of {} and {} exceed an output of size {}", axis.pad_begin, axis.pad_end, full);
    return axis;
  }
  axis.input = op.sizes.empty() ? size * axis.stride : op.sizes[index];
  const int64_t total = std::max<int64_t>(full - axis.input, 0);
  axis.pad_begin = op.window.padding == Padding::kSameUpper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad_begin;
  return axis;
}

Dims transposed_shape(const ConvTranspose& op, const TensorType& x, const Dims& kernel) {
  const size_t spatial = kernel.size();
  op.window.check(spatial);
  check_window_list(op.output_padding, "output_padding", spatial, 0);
  check_window_list(op.sizes, "output sizes", spatial, 0);
  if (!op.sizes.empty() && op.window.padding == Padding::kExplicit) invalid("output sizes need automatic padding");
  if (x.has_rank() && x.rank() != spatial + 2) {
    invalid("a {}-D window needs an input of rank {}, not {}", spatial, spatial + 2, x.rank());
  }
  Dims shape(spatial + 2);
  shape.front() = x.dim(0);
  for (size_t index = 0; index < spatial; ++index) {
    const Dim size = x.dim(static_cast<int64_t>(index) + 1);
    if (size.is_number() && kernel[index].is_number()) {
      shape[index + 1] = transposed_axis(op, index, size.number(), kernel[index].number()).input;
    } else if (!op.sizes.empty()) {
      shape[index + 1] = op.sizes[index];
    }
  }
  return shape;
}

// One image of one channel, as a window slides over it.
Ints as_plane(Ints image) {
  image.insert(image.begin(), 1);
  image.push_back(1);
  return image;
}

}  // namespace

Types Conv::infer(const Operands& operands) const {
  operands.require_number(0);
  return infer_convolution(operands, groups,
                           [&](const TensorType& x, const Dims& kernel) { return window.output_shape(x, kernel); });
}

double Conv::flops(const Operands& operands, const Types& results) const {
  const Ints weights = operands.type(1).sizes();
  const auto depth = static_cast<double>(element_count(std::span(weights).first(weights.size() - 1)));
  return 2 * depth * static_cast<double>(results[0].element_count());
}

std::vector<WindowAxis> Conv::axes(const Operands& operands) const {
  const Ints weights = operands.type(1).sizes();
  return window.resolve(operands.type(0).sizes(), std::span(weights).first(weights.size() - 2));
}

Types ConvTranspose::infer(const Operands& operands) const {
  operands.require_float(0);
  return infer_convolution(operands, groups,
                           [&](const TensorType& x, const Dims& kernel) { return transposed_shape(*this, x, kernel); });
}

double ConvTranspose::flops(const Operands& operands, const Types& /*results*/) const {
  const Ints x = operands.type(0).sizes();
  const auto pixels = static_cast<double>(element_count(std::span(x).first(x.size() - 1)));
  return 2 * pixels * static_cast<double>(operands.type(1).element_count());
}

std::vector<WindowAxis> ConvTranspose::axes(const Operands& operands) const {
  const Ints x = operands.type(0).sizes();
  const Ints weights = operands.type(1).sizes();
  std::vector<WindowAxis> result(x.size() - 2);
  for (size_t index = 0; index < result.size(); ++index) {
    result[index] = transposed_axis(*this, index, x[index + 1], weights[index]);
  }
  return result;
}

Types Col2Im::infer(const Operands& operands) const {
  const TensorType& columns = operands.type(0);
  if (columns.has_rank() && columns.rank() != 3) invalid("the columns must have rank 3, not {}", to_string(columns));
  const std::optional<Dims> image = operands.dims(1, "the image's shape");
  const std::optional<Ints> kernel = operands.ints(2, "the kernel's shape");
  if (!image) return {{columns.element}};
  Dims shape{columns.dim(0), Dim()};
  shape.insert(shape.end(), image->begin(), image->end());
  if (!kernel) return {{columns.element, std::move(shape)}};

  if (kernel->size() != image->size()) {
    invalid("a kernel of {} does not suit an image of {}", to_string(*kernel), to_string(*image));
  }
  check_window_list(*kernel, "kernel sizes", image->size(), 1);
  const int64_t taps = element_count(*kernel);
  if (const Dim rows = columns.dim(1); rows.is_number()) {
    if (rows.number() % taps != 0) invalid("{} rows do not divide among a kernel's {} taps", rows.number(), taps);
    shape[1] = rows.number() / taps;
  }
  if (const std::optional<Ints> sizes = numbers_in(*image)) {
    element_count(*sizes);  // Throws for sizes out of range.
    const Dims places =
        window.output_shape(TensorType::of(columns.element, as_plane(*sizes)), Dims(kernel->begin(), kernel->end()));
    const int64_t positions = element_count(*numbers_in(places));
    if (conflict(columns.dim(2), positions)) {
      invalid("the kernel has {} positions on the image, but the columns are {}", positions, to_string(columns));
    }
  }
  return {{columns.element, std::move(shape)}};
}

double Col2Im::flops(const Operands& operands, const Types& /*results*/) const {
  return static_cast<double>(operands.type(0).element_count());
}

std::vector<WindowAxis> Col2Im::axes(const Operands& operands) const {
  return window.resolve(as_plane(*operands.ints(1, "the image's shape")), *operands.ints(2, "the kernel's shape"));
}

Types MatMul::infer(const Operands& operands) const {
  operands.require_same_element(0, 1);
  operands.require_number(0);
  const TensorType& a = operands.type(0);
  const TensorType& b = operands.type(1);
  if (!a.has_rank() || !b.has_rank()) return {{a.element}};
  if (a.rank() == 0 || b.rank() == 0 || conflict(a.dim(-1), b.dim(b.rank() == 1 ? -1 : -2))) {
    invalid("cannot multiply matrices of shapes {} and {}", to_string(*a.shape), to_string(*b.shape));
  }
  const auto batch = [](const Dims& dims) { return dims.size() > 2 ? Dims(dims.begin(), dims.end() - 2) : Dims(); };
  Dims shape = broadcast(batch(*a.shape), batch(*b.shape));
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  return {{a.element, std::move(shape)}};
}

double MatMul::flops(const Operands& operands, const Types& results) const {
  return 2 * static_cast<double>(operands.type(0).dim(-1).number()) * static_cast<double>(results[0].element_count());
}

Types Determinant::infer(const Operands& operands) const {
  operands.require_float(0);
  const TensorType& x = operands.type(0);
  if (!x.has_rank()) return {{x.element}};
  if (x.rank() < 2 || conflict(x.dim(-1), x.dim(-2))) invalid("needs square matrices, not {}", to_string(x));
  return {{x.element, Dims(x.shape->begin(), x.shape->end() - 2)}};
}

double Determinant::flops(const Operands& operands, const Types& /*results*/) const {
  const TensorType& x = operands.type(0);
  return 2 * static_cast<double>(x.element_count()) * static_cast<double>(x.dim(-1).number()) / 3;
}

std::vector<OpInfo> linear_ops() {
  return {describe<Conv>(), describe<ConvTranspose>(), describe<Col2Im>(), describe<MatMul>(), describe<Determinant>()};
}

}  // namespace mxflow::dfp
