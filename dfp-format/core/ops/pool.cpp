// Rules of pooling.
#include "dfp-format/core/ops/pool.h"

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {

Types Pool::infer(const Operands& operands) const {
  operands.require_number(0);
  if (function != PoolFunction::kMax) operands.require_float(0);
  const TensorType& x = operands.type(0);
  Dims shape = window.output_shape(x, Dims(kernel.begin(), kernel.end()), ceil_mode);
  element_count(kernel);  // Throws for a window whose size would overflow.
  return {{x.element, std::move(shape)}};
}

double Pool::flops(const Operands& /*operands*/, const Types& results) const {
  return static_cast<double>(element_count(kernel)) * static_cast<double>(results[0].element_count());
}

std::vector<WindowAxis> Pool::axes(const Operands& operands) const {
  return window.resolve(operands.type(0).sizes(), kernel, ceil_mode);
}

Types PoolIndices::infer(const Operands& operands) const {
  return {{ElementType::kInt64, pool().infer(operands)[0].shape}};
}

double PoolIndices::flops(const Operands& operands, const Types& results) const {
  return pool().flops(operands, results);
}

std::vector<OpInfo> pool_ops() { return {describe<Pool>(), describe<PoolIndices>()}; }

}  // namespace mxflow::dfp
