// Rules of convolution and the matrix product.
#include "dfp-format/ops/linear.h"

#include "dfp-format/ops/elementwise.h"
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

Types Conv::infer(const Operands& operands) const {
  operands.require_float(0);
  operands.require_same_element(0, 1);
  if (operands.has(2)) operands.require_same_element(0, 2);
  if (groups < 1 || groups > kMaxElements) invalid("{} groups are out of range", groups);
  const TensorType& x = operands.type(0);
  const TensorType& weights = operands.type(1);
  if (!weights.has_rank()) return {{x.element, x.has_rank() ? std::optional(Dims(x.rank())) : std::nullopt}};
  if (weights.rank() < 3) invalid("the weights must have rank 3 or more, not {}", weights.rank());

  Dims shape = window.output_shape(x, Dims(weights.shape->begin(), weights.shape->end() - 2));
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

double Conv::flops(const Operands& operands, const Types& results) const {
  const Ints weights = operands.type(1).sizes();
  const auto depth = static_cast<double>(element_count(std::span(weights).first(weights.size() - 1)));
  return 2 * depth * static_cast<double>(results[0].element_count());
}

std::vector<WindowAxis> Conv::axes(const Operands& operands) const {
  const Ints weights = operands.type(1).sizes();
  return window.resolve(operands.type(0).sizes(), std::span(weights).first(weights.size() - 2));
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

std::vector<OpInfo> linear_ops() { return {describe<Conv>(), describe<MatMul>()}; }

}  // namespace mxflow::dfp
