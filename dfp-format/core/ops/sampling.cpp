// Rules of the operators that sample images and choose among boxes.
#include "dfp-format/core/ops/sampling.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/operand_checks.h"

namespace mxflow::dfp {
namespace {

constexpr int64_t kMostSamples = 1 << 12;

Types infer_regions(const Operands& operands, int64_t height, int64_t width) {
  operands.require_float(0);
  operands.require_same_element(0, 1);
  operands.require_indices(2);
  if (height < 1 || width < 1) invalid("{} by {} bins are out of range", height, width);
  const TensorType& x = operands.type(0);
  require_shape(x, Dims(4), "the input");
  require_shape(operands.type(1), {Dim(), 4}, "the boxes");
  require_shape(operands.type(2), {operands.type(1).dim(0)}, "the batch indices");
  return {{x.element, Dims{merge(operands.type(1).dim(0), operands.type(2).dim(0)), height, width, x.dim(-1)}}};
}

}  // namespace

Types GridSample::infer(const Operands& operands) const {
  operands.require_float(1);
  const TensorType& x = operands.type(0);
  const TensorType& grid = operands.type(1);
  if (x.has_rank() && x.rank() < 3) invalid("the input needs a spatial axis, but is {}", to_string(x));
  if (!grid.has_rank()) return {{x.element}};
  if (grid.rank() < 2) invalid("the grid must have rank 2 or more, not {}", grid.rank());
  if (conflict(x.dim(0), grid.dim(0))) {
    invalid("the input has a batch of {}, but the grid one of {}", x.dim(0).number(), grid.dim(0).number());
  }
  if (x.has_rank() && conflict(grid.dim(-1), x.rank() - 2)) {
    invalid("the grid has {} coordinates for {} spatial axes", grid.dim(-1).number(), x.rank() - 2);
  }
  Dims shape = *grid.shape;
  shape.front() = merge(x.dim(0), grid.dim(0));
  shape.back() = x.dim(-1);
  return {{x.element, std::move(shape)}};
}

double GridSample::flops(const Operands& operands, const Types& results) const {
  if (interpolation == Interpolation::kNearest) return 0;
  const double taps = std::pow(interpolation == Interpolation::kCubic ? 4 : 2, operands.type(0).rank() - 2);
  return 2 * taps * static_cast<double>(results[0].element_count());
}

Types RoiAlign::infer(const Operands& operands) const {
  if (samples < 0 || samples > kMostSamples) invalid("{} samples along a bin are out of range", samples);
  return infer_regions(operands, height, width);
}

Types RoiPool::infer(const Operands& operands) const { return infer_regions(operands, height, width); }

Types NonMaxSuppression::infer(const Operands& operands) const {
  const TensorType& boxes = operands.type(0);
  const TensorType& scores = operands.type(1);
  operands.require_element(0, ElementType::kFloat32, "the boxes");
  operands.require_element(1, ElementType::kFloat32, "the scores");
  require_shape(boxes, {Dim(), Dim(), 4}, "the boxes");
  require_shape(scores, {boxes.dim(0), Dim(), boxes.dim(1)}, "the scores");
  operands.require_element(2, ElementType::kInt64, "the limit");
  operands.require_single(2, "the limit");
  for (size_t index = 3; operands.has(index); ++index) {
    operands.require_element(index, ElementType::kFloat32, "a threshold");
    operands.require_single(index, "a threshold");
  }

  Dim most;
  if (const std::optional<Ints> limit = operands.ints(2, "the limit"); limit && scores.is_static()) {
    Ints sizes = scores.sizes();
    sizes[2] = std::clamp<int64_t>(limit->front(), 0, sizes[2]);
    most = element_count(sizes);
  }
  return {{ElementType::kInt64, Dims{most}}, {ElementType::kInt64, Dims{1}}};
}

std::vector<OpInfo> sampling_ops() {
  return {describe<GridSample>(), describe<RoiAlign>(), describe<RoiPool>(), describe<NonMaxSuppression>()};
}

}  // namespace mxflow::dfp
