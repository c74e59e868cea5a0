// Rules of the reductions.
#include "dfp-format/core/ops/reduction.h"

#include <algorithm>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {

std::optional<Ints> Reduce::axes(const Operands& operands) const {
  std::optional<Ints> list = operands.ints(1, "axes");
  const TensorType& x = operands.type(0);
  if (!list || !x.has_rank()) return std::nullopt;
  if (list->empty() && all_if_empty) list = first_axes(x.rank());
  for (int64_t& axis : *list) axis = normalize_axis(axis, x.rank());
  std::sort(list->begin(), list->end());
  list->erase(std::unique(list->begin(), list->end()), list->end());
  return list;
}

Types Reduce::infer(const Operands& operands) const {
  if (function != ReduceFunction::kMinimum && function != ReduceFunction::kMaximum) operands.require_number(0);
  const TensorType& x = operands.type(0);
  const std::optional<Ints> reduced = axes(operands);
  if (!reduced) return {{x.element, keep_dims && x.has_rank() ? std::optional(Dims(x.rank())) : std::nullopt}};
  Dims shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!std::binary_search(reduced->begin(), reduced->end(), axis)) {
      shape.push_back(x.dim(axis));
    } else if (keep_dims) {
      shape.emplace_back(1);
    }
  }
  return {{x.element, std::move(shape)}};
}

double Reduce::flops(const Operands& operands, const Types& /*results*/) const {
  return operands.type(0).element_count();
}

Types Softmax::infer(const Operands& operands) const {
  operands.require_float(0);
  const TensorType& x = operands.type(0);
  if (x.has_rank()) normalize_axis(axis, x.rank());
  return {x};
}

// For each element: a maximum, a subtraction, an exponential, a sum and a division.
double Softmax::flops(const Operands& /*operands*/, const Types& results) const {
  return 5 * static_cast<double>(results[0].element_count());
}

std::vector<OpInfo> reduction_ops() { return {describe<Reduce>(), describe<Softmax>()}; }

}  // namespace mxflow::dfp
