// Rules of the element-wise operators.
#include "dfp-format/core/ops/elementwise.h"

#include <cmath>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

Types broadcast_all(const Operands& operands, ElementType element) {
  Dims shape;
  for (size_t index = 0; index < operands.size(); ++index) {
    if (!operands.type(index).has_rank()) return {{element}};
    shape = broadcast(shape, *operands.type(index).shape);
  }
  return {{element, std::move(shape)}};
}

}  // namespace

Dims broadcast(const Dims& a, const Dims& b) {
  Dims result(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= result.size(); ++back) {
    const Dim x = back <= a.size() ? a[a.size() - back] : Dim(1);
    const Dim y = back <= b.size() ? b[b.size() - back] : Dim(1);
    Dim& dim = result[result.size() - back];
    if (x == Dim(1) || y == Dim(1)) {
      dim = x == Dim(1) ? y : x;
    } else if (conflict(x, y)) {
      invalid("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    } else if (x.is_number() || y.is_number() || same(x, y)) {
      dim = merge(x, y);
    }  // Of two different open sizes either may be 1, so the result stays unknown.
  }
  return result;
}

Types Unary::infer(const Operands& operands) const {
  operands.require_float(0);
  if (std::isnan(alpha) || std::isnan(beta)) invalid("a parameter of {} is NaN", enumerator_name(function));
  return {operands.type(0)};
}

double Unary::flops(const Operands& /*operands*/, const Types& results) const { return results[0].element_count(); }

Types Binary::infer(const Operands& operands) const {
  using enum BinaryFunction;
  operands.require_same_element(0, 1);
  const ElementType element = operands.type(0).element;
  if (function == kAnd || function == kOr || function == kXor) {
    if (is_float(element)) invalid("needs integers or bools, not {}", name_of(element));
  } else if (function == kShiftLeft || function == kShiftRight) {
    if (!is_integer(element) || is_signed_integer(element)) {
      invalid("needs unsigned integers, not {}", name_of(element));
    }
  } else {
    operands.require_number(0);
  }
  return broadcast_all(operands, element);
}

double Binary::flops(const Operands& /*operands*/, const Types& results) const { return results[0].element_count(); }

Types Compare::infer(const Operands& operands) const {
  operands.require_same_element(0, 1);
  return broadcast_all(operands, ElementType::kBool);
}

double Compare::flops(const Operands& /*operands*/, const Types& results) const { return results[0].element_count(); }

Types Select::infer(const Operands& operands) const {
  operands.require_element(0, ElementType::kBool, "the condition");
  operands.require_same_element(1, 2);
  return broadcast_all(operands, operands.type(1).element);
}

Types Cast::infer(const Operands& operands) const { return {{to, operands.type(0).shape}}; }

std::vector<OpInfo> elementwise_ops() {
  return {describe<Unary>(), describe<Binary>(), describe<Compare>(), describe<Select>(), describe<Cast>()};
}

}  // namespace mxflow::dfp
