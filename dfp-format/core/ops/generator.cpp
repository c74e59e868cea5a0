// Rules of the operators that make a tensor from a few numbers.
#include "dfp-format/core/ops/generator.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

__int128_t integer_in(const Tensor& tensor) {
  if (tensor.type() == ElementType::kUint64) return tensor.elements<uint64_t>()[0];
  return to_ints(tensor.view())[0];
}

// As a double, since it may be beyond all bounds.
double steps_between(const Tensor& start, const Tensor& limit, const Tensor& step) {
  const auto real = [](const Tensor& tensor) { return to_doubles(tensor.view())[0]; };
  if (real(step) == 0) invalid("the step is 0");
  if (is_float(step.type())) return std::ceil((real(limit) - real(start)) / real(step));
  const __int128_t distance = integer_in(limit) - integer_in(start);
  const __int128_t stride = integer_in(step);
  const __int128_t steps = (distance + stride + (stride > 0 ? -1 : 1)) / stride;
  return static_cast<double>(steps);
}

}  // namespace

Types Range::infer(const Operands& operands) const {
  operands.require_number(0);
  bool is_known = true;
  for (size_t index = 0; index < 3; ++index) {
    operands.require_same_element(0, index);
    operands.require_single(index, std::array{"the start", "the limit", "the step"}[index]);
    is_known &= operands.fact(index).value != nullptr;
  }
  const ElementType element = operands.type(0).element;
  if (is_known) {
    const double count = steps_between(*operands.fact(0).value, *operands.fact(1).value, *operands.fact(2).value);
    if (std::isnan(count)) invalid("the bounds give no number of steps");
    return {{element, Dims{static_cast<int64_t>(std::clamp(count, 0.0, 2.0 * kMaxElements))}}};
  }
  // Counting up to an open size gives that size.
  const auto is = [&](size_t index, double number) {
    return operands.fact(index).value && to_doubles(operands.fact(index).value->view())[0] == number;
  };
  const Dim limit = operands.fact(1).elements ? operands.fact(1).elements->front() : Dim();
  return {{element, Dims{is(0, 0) && is(2, 1) && limit.is_symbol() ? limit : Dim()}}};
}

Types Random::infer(const Operands& operands) const {
  if (!is_float(element)) invalid("random numbers must be floating-point, not {}", name_of(element));
  return {{element, operands.dims(0, "the shape")}};
}

std::vector<OpInfo> generator_ops() { return {describe<Range>(), describe<Random>()}; }

}  // namespace mxflow::dfp
