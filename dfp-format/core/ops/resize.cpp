// The rule of resampling.
#include "dfp-format/core/ops/resize.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

constexpr size_t kRoi = 1;
constexpr size_t kScales = 2;
constexpr size_t kSizes = 3;

// Whether the operand is there and not empty, if that is known.
std::optional<bool> given(const Operands& operands, size_t index) {
  if (!operands.has(index)) return false;
  if (!operands.type(index).is_static()) return std::nullopt;
  return operands.type(index).element_count() > 0;
}

Ints resized_axes(const Resize& op, int64_t rank) {
  return op.axes.empty() ? first_axes(rank) : normalize_axes(op.axes, rank);
}

int64_t to_size(float size) {
  if (size > static_cast<float>(kMaxElements)) fail(ErrorKind::kResource, "a size of {} is too large", size);
  return static_cast<int64_t>(size);
}

// The new size and the scale of one resized axis. The scale is meaningful once the sizes are numbers.
struct Target {
  Dim size;
  float scale = 1;
};

// Sizes are worked out in float32, as the runtimes that exporters test against do.
std::vector<Target> from_scales(const Operands& operands, const Dims& inputs) {
  std::vector<Target> targets(inputs.size());
  const auto scales = operands.floats(kScales, "scales");
  if (!scales) return targets;
  if (scales->size() != inputs.size()) invalid("there are {} scales for {} axes", scales->size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto scale = static_cast<float>((*scales)[i]);
    if (!std::isfinite(scale) || scale <= 0) invalid("a scale of {} is not a positive number", scale);
    targets[i].scale = scale;
    if (scale == 1) {
      targets[i].size = inputs[i];
    } else if (inputs[i].is_number()) {
      targets[i].size = to_size(scale * static_cast<float>(inputs[i].number()));
    }
  }
  return targets;
}

std::vector<Target> from_sizes(const Operands& operands, const Dims& inputs, AspectRatio aspect_ratio) {
  std::vector<Target> targets(inputs.size());
  const Dims sizes = operands.dims(kSizes, "sizes").value_or(Dims(inputs.size()));
  if (sizes.size() != inputs.size()) invalid("there are {} sizes for {} axes", sizes.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    targets[i].size = sizes[i];
    if (!sizes[i].is_number() || !inputs[i].is_number()) continue;
    if (sizes[i].number() < 0 || (inputs[i].number() == 0 && sizes[i].number() > 0)) {
      invalid("cannot resize {} to {}", to_string(inputs), to_string(sizes));
    }
    if (inputs[i].number() > 0) {
      targets[i].scale = static_cast<float>(sizes[i].number()) / static_cast<float>(inputs[i].number());
    }
  }
  if (aspect_ratio == AspectRatio::kStretch || targets.empty()) return targets;
  if (!numbers_in(sizes) || !numbers_in(inputs)) return std::vector<Target>(inputs.size());
  float scale = targets[0].scale;
  for (const Target& target : targets) {
    scale = aspect_ratio == AspectRatio::kNotLarger ? std::min(scale, target.scale) : std::max(scale, target.scale);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    targets[i] = {to_size(std::round(scale * static_cast<float>(inputs[i].number()))), scale};
  }
  return targets;
}

std::vector<Target> targets_of(const Resize& op, const Operands& operands, const Ints& axes) {
  Dims inputs;
  for (const int64_t axis : axes) inputs.push_back(operands.type(0).dim(axis));
  const std::optional<bool> scales = given(operands, kScales);
  const std::optional<bool> sizes = given(operands, kSizes);
  if (!scales || !sizes) return std::vector<Target>(axes.size());
  if (*scales == *sizes) invalid("needs either scales or sizes, but has {}", *scales ? "both" : "neither");
  return *scales ? from_scales(operands, inputs) : from_sizes(operands, inputs, op.aspect_ratio);
}

// Every axis's start, then every axis's end; or nothing, if the whole input is used or the roi is not known yet.
std::optional<std::vector<double>> roi_of(const Resize& op, const Operands& operands, size_t axes) {
  if (op.coordinates != Coordinates::kTfCropAndResize || !given(operands, kRoi).value_or(false)) return std::nullopt;
  auto roi = operands.floats(kRoi, "the roi");
  if (!roi) return roi;
  if (roi->size() != 2 * axes) invalid("the roi must have {} entries, not {}", 2 * axes, roi->size());
  for (const double bound : *roi) {
    if (!std::isfinite(static_cast<float>(bound))) invalid("the roi holds {}", bound);
  }
  return roi;
}

}  // namespace

Types Resize::infer(const Operands& operands) const {
  if (mode != ResizeMode::kNearest) operands.require_number(0);
  TensorType result = operands.type(0);
  if (!result.has_rank()) return {result};
  const Ints resized = resized_axes(*this, result.rank());
  const std::vector<Target> targets = targets_of(*this, operands, resized);
  roi_of(*this, operands, resized.size());
  for (size_t i = 0; i < resized.size(); ++i) (*result.shape)[resized[i]] = targets[i].size;
  return {result};
}

double Resize::flops(const Operands& operands, const Types& results) const {
  if (mode == ResizeMode::kNearest) return 0;
  double taps = 1;
  for (int64_t axis = 0; axis < results[0].rank(); ++axis) {
    if (results[0].dim(axis) != operands.type(0).dim(axis)) taps *= mode == ResizeMode::kLinear ? 2 : 4;
  }
  return 2 * taps * static_cast<double>(results[0].element_count());
}

std::vector<ResizeAxis> Resize::geometry(const Operands& operands) const {
  std::vector<ResizeAxis> result;
  for (const int64_t size : operands.type(0).sizes()) result.push_back({.input = size, .output = size});
  const Ints resized = resized_axes(*this, operands.type(0).rank());
  const std::vector<Target> targets = targets_of(*this, operands, resized);
  const auto roi = roi_of(*this, operands, resized.size());
  for (size_t i = 0; i < resized.size(); ++i) {
    ResizeAxis& axis = result[resized[i]];
    axis.output = targets[i].size.number();
    axis.scale = targets[i].scale;
    if (roi) {
      axis.roi_start = static_cast<float>((*roi)[i]);
      axis.roi_end = static_cast<float>((*roi)[resized.size() + i]);
    }
  }
  // PyTorch and ONNX Runtime both copy a tensor that keeps its shape, whatever its scales. For the other
  // modes PyTorch resamples, or has no say.
  const auto keeps_size = [](const ResizeAxis& axis) { return axis.input == axis.output; };
  const bool may_copy = mode != ResizeMode::kCubic &&
                        (coordinates == Coordinates::kHalfPixel || coordinates == Coordinates::kPytorchHalfPixel ||
                         coordinates == Coordinates::kAsymmetric);
  if (may_copy && std::ranges::all_of(result, keeps_size)) {
    for (ResizeAxis& axis : result) axis.scale = 1;
  }
  return result;
}

std::vector<OpInfo> resize_ops() { return {describe<Resize>()}; }

}  // namespace mxflow::dfp
