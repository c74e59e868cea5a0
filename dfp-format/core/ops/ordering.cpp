// Rules of the operators that depend on the order of the elements along an axis, or put them in one.
#include "dfp-format/core/ops/ordering.h"

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/operand_checks.h"

namespace mxflow::dfp {

Types TopIndices::infer(const Operands& operands) const {
  operands.require_number(0);
  const Dim k = single_integer(operands, 1, "k");
  if (k.is_number() && k.number() < 0) invalid("k is {}, but must not be negative", k.number());
  TensorType result{ElementType::kInt64, operands.type(0).shape};
  if (!result.has_rank()) return {result};
  Dim& size = (*result.shape)[normalize_axis(axis, result.rank())];
  if (conflict(k, size) && k.number() > size.number()) {
    invalid("cannot pick {} of the {} elements along axis {}", k.number(), size.number(), axis);
  }
  size = k;
  return {result};
}

Types Unique::infer(const Operands& operands) const {
  const TensorType& x = operands.type(0);
  const TensorType list{ElementType::kInt64, Dims{x.has_rank() ? x.dim(normalize_axis(axis, x.rank())) : Dim()}};
  return {list, list, list, {ElementType::kInt64, Dims{1}}};
}

Types Search::infer(const Operands& operands) const {
  operands.require_element(0, ElementType::kInt64, "what is searched for");
  operands.require_same_element(0, 1);
  require_shape(operands.type(1), Dims(1), "the keys");
  return {operands.type(0)};
}

Types Cumulate::infer(const Operands& operands) const {
  operands.require_number(0);
  const TensorType& x = operands.type(0);
  const Dim axis = single_integer(operands, 1, "the axis");
  if (axis.is_number() && x.has_rank()) normalize_axis(axis.number(), x.rank());
  return {x};
}

double Cumulate::flops(const Operands& /*operands*/, const Types& results) const { return results[0].element_count(); }

std::vector<OpInfo> ordering_ops() {
  return {describe<TopIndices>(), describe<Unique>(), describe<Search>(), describe<Cumulate>()};
}

}  // namespace mxflow::dfp
