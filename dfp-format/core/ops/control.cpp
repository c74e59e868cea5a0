// Rules of the operators that decide what runs.
#include "dfp-format/core/ops/control.h"

#include <array>

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {
namespace {

void require_no_arguments(const Operands& operands) {
  for (const RegionTypes& region : operands.regions()) {
    if (!region.arguments.empty()) invalid("its region must have no arguments");
  }
}

void require_one(const Operands& operands, size_t index, ElementType element, std::string_view role) {
  operands.require_element(index, element, role);
  operands.require_single(index, role);
}

}  // namespace

Types Fused::infer(const Operands& operands) const {
  require_no_arguments(operands);
  return operands.regions()[0].results;
}

Types If::infer(const Operands& operands) const {
  require_no_arguments(operands);
  require_one(operands, 0, ElementType::kBool, "the condition");
  const Types& first = operands.regions()[0].results;
  const Types& second = operands.regions()[1].results;
  if (first.empty() || second.empty()) return first.empty() ? second : first;
  if (first.size() != second.size()) invalid("its branches give {} and {} results", first.size(), second.size());
  Types results;
  for (size_t index = 0; index < first.size(); ++index) {
    if (first[index].element != second[index].element) {
      invalid("result {} is {} in one branch and {} in the other", index, to_string(first[index]),
              to_string(second[index]));
    }
    results.push_back(join(first[index], second[index]));
  }
  return results;
}

Types Loop::infer(const Operands& operands) const {
  require_one(operands, 0, ElementType::kInt64, "the trip count");
  require_one(operands, 1, ElementType::kBool, "the condition");
  const RegionTypes& body = operands.regions()[0];
  const size_t carried = operands.size() - kFirstCarried;
  if (body.arguments.size() != 1 + carried || body.results.size() < 1 + carried) {
    invalid("its body takes {} values and gives {}, which does not fit {} carried ones", body.arguments.size(),
            body.results.size(), carried);
  }
  if (body.arguments[0] != TensorType::of(ElementType::kInt64, {})) {
    invalid("its body must take the iteration as int64[], not {}", to_string(body.arguments[0]));
  }
  const Fact next{body.results[0]};
  require_one({std::array{&next}}, 0, ElementType::kBool, "the body's condition");

  Types results;
  for (size_t index = 0; index < carried; ++index) {
    const TensorType& first = operands.type(kFirstCarried + index);
    const TensorType& argument = body.arguments[1 + index];
    const TensorType& last = body.results[1 + index];
    if (!compatible(first, argument) || !compatible(last, argument)) {
      invalid("carried value {} starts as {} and becomes {}, but the body takes {}", index, to_string(first),
              to_string(last), to_string(argument));
    }
    results.push_back(join(first, last));
  }
  for (size_t index = 1 + carried; index < body.results.size(); ++index) {
    TensorType& stacked = results.emplace_back(body.results[index]);
    if (!stacked.has_rank()) continue;
    // After no iteration, a symbol gives 0 in place of its size.
    for (Dim& dim : *stacked.shape) dim = dim.is_symbol() ? Dim() : dim;
    stacked.shape->emplace(stacked.shape->begin());
  }
  return results;
}

Types Fail::infer(const Operands& /*operands*/) const { return {}; }

std::vector<OpInfo> control_ops() { return {describe<Fused>(), describe<If>(), describe<Loop>(), describe<Fail>()}; }

}  // namespace mxflow::dfp
