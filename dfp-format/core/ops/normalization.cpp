// Rules of the normalization operators.
#include "dfp-format/core/ops/normalization.h"

#include <cmath>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

bool may_broadcast_to(const TensorType& operand, const TensorType& x) {
  if (!operand.has_rank() || !x.has_rank()) return true;
  if (operand.rank() > x.rank()) return false;
  for (int64_t axis = -operand.rank(); axis < 0; ++axis) {
    if (operand.dim(axis) != Dim(1) && conflict(operand.dim(axis), x.dim(axis))) return false;
  }
  return true;
}

}  // namespace

Types LayerNorm::infer(const Operands& operands) const {
  operands.require_float(0);
  if (std::isnan(epsilon)) invalid("epsilon is NaN");
  const TensorType& x = operands.type(0);
  if (x.has_rank()) normalize_axis(axis, x.rank());
  for (const size_t index : {1, 2}) {
    if (!operands.has(index)) continue;
    operands.require_same_element(0, index);
    if (!may_broadcast_to(operands.type(index), x)) {
      invalid("the {} {} does not broadcast to {}", index == 1 ? "scale" : "bias", to_string(operands.type(index)),
              to_string(x));
    }
  }
  return {x};
}

// For each element: a square, a sum and a product; a sum and a difference for the mean; one for each parameter.
double LayerNorm::flops(const Operands& operands, const Types& results) const {
  const int each = (rms ? 3 : 5) + (operands.has(1) ? 1 : 0) + (operands.has(2) ? 1 : 0);
  return each * static_cast<double>(results[0].element_count());
}

std::vector<OpInfo> normalization_ops() { return {describe<LayerNorm>()}; }

}  // namespace mxflow::dfp
