// Rules of the operators of decision trees and support vector machines.
#include "dfp-format/core/ops/estimators.h"

#include <cmath>

#include "dfp-format/core/ops/families.h"
#include "dfp-format/core/ops/operand_checks.h"

namespace mxflow::dfp {

Types Forest::infer(const Operands& operands) const {
  const TensorType& x = operands.type(kRows);
  if (x.element != ElementType::kFloat32 && x.element != ElementType::kFloat64) {
    invalid("needs rows of float32 or float64, not {}", to_string(x));
  }
  require_shape(x, Dims(2), "the rows");
  for (const Operand index : {kRoots, kBranches, kLeaves, kTargets}) {
    operands.require_element(index, ElementType::kInt32, "a table of the trees");
    require_shape(operands.type(index), index == kBranches ? Dims{Dim(), kBranchWidth} : Dims(1),
                  "a table of the trees");
  }
  operands.require_same_element(kRows, kValues);
  operands.require_same_element(kRows, kWeights);
  require_shape(operands.type(kValues), Dims(1), "the values");
  require_shape(operands.type(kWeights), {operands.type(kTargets).dim(0)}, "the weights");
  if (targets < 1 || targets > INT32_MAX) invalid("there cannot be {} targets", targets);
  return {{x.element, Dims{x.dim(0), targets}}};
}

// As if the trees were balanced.
double Forest::flops(const Operands& operands, const Types& results) const {
  const auto trees = static_cast<double>(operands.type(kRoots).element_count());
  const auto branches = static_cast<double>(operands.type(kBranches).dim(0).number());
  return static_cast<double>(results[0].dim(0).number()) * trees * std::log2(2 + branches / std::max(trees, 1.0));
}

const Forest::Branch& Trees::branch(int32_t place) const {
  if (place >= std::ssize(branches)) invalid("there is no branch {}", place);
  const Forest::Branch& found = branches[place];
  if (found.feature < 0 || found.feature >= feature_count) {
    invalid("a tree reads feature {}, but a row has {}", found.feature, feature_count);
  }
  if (found.yes >= place || found.no >= place) invalid("branch {} leads to a later one", place);
  if (found.first < 0 || found.members < 0 || int64_t{found.first} + std::max(found.members, 1) > value_count) {
    invalid("branch {} reads past the values", place);
  }
  return found;
}

std::pair<int32_t, int32_t> Trees::entries(int32_t place) const {
  const int64_t leaf = ~place;
  if (leaf + 1 >= std::ssize(leaves)) invalid("there is no leaf {}", leaf);
  const int32_t first = leaves[leaf];
  const int32_t end = leaves[leaf + 1];
  if (first < 0 || first > end || end > std::ssize(targets)) invalid("leaf {} reads past the weights", leaf);
  for (const int32_t target : targets.subspan(first, end - first)) {
    if (target < 0 || target >= target_count) invalid("a leaf names target {} of {}", target, target_count);
  }
  return {first, end};
}

Types CouplePairs::infer(const Operands& operands) const {
  operands.require_element(0, ElementType::kFloat32, "the probabilities");
  const TensorType& wins = operands.type(0);
  require_shape(wins, Dims(3), "the probabilities");
  require_shape(wins, {Dim(), wins.dim(2), wins.dim(1)}, "the probabilities");
  return {{wins.element, Dims{wins.dim(0), merge(wins.dim(1), wins.dim(2))}}};
}

double CouplePairs::flops(const Operands& operands, const Types& /*results*/) const {
  constexpr double kUsualRounds = 4;
  return kUsualRounds * 4 * static_cast<double>(operands.type(0).element_count());
}

std::vector<OpInfo> estimator_ops() { return {describe<Forest>(), describe<CouplePairs>()}; }

}  // namespace mxflow::dfp
