// Rules of the operators that join a model to the accelerator.
#include "dfp-format/core/ops/accelerator.h"

#include "dfp-format/core/ops/families.h"

namespace mxflow::dfp {

Types Offload::infer(const Operands& operands) const {
  if (partition < 0) invalid("there is no partition {}", partition);
  for (size_t index = 0; index < operands.size(); ++index) {
    operands.require_element(index, ElementType::kFloat32, "each operand");
  }
  Types results;
  for (std::span<const int64_t> rest = shapes; !rest.empty(); rest = rest.subspan(1 + rest[0])) {
    if (rest[0] < 0 || rest[0] >= std::ssize(rest)) invalid("its list of shapes is cut off");
    results.push_back(TensorType::of(ElementType::kFloat32, rest.subspan(1, rest[0])));
  }
  if (results.empty()) invalid("it has no results");
  return results;
}

void Offload::add_result(const Ints& sizes) {
  shapes.push_back(std::ssize(sizes));
  shapes.insert(shapes.end(), sizes.begin(), sizes.end());
}

Types RoundGroups::infer(const Operands& operands) const {
  operands.require_element(0, ElementType::kFloat32, "the operand");
  return {operands.type(0)};
}

std::vector<OpInfo> accelerator_ops() { return {describe<Offload>(), describe<RoundGroups>()}; }

}  // namespace mxflow::dfp
