// What decision trees and support vector machines need beyond the operators of neural networks.
#pragma once

#include "dfp-format/core/op.h"

namespace mxflow::dfp {

enum class Vote { kSum, kMinimum, kMaximum };
constexpr auto names_of(Vote) { return std::array{"sum", "minimum", "maximum"}; }

// (x [rows, features], roots [trees], branches [any, 6], values, leaves, targets, weights) -> [rows, `targets`].
// Each row goes down every tree, to a leaf. A target's result combines the weights that those leaves give it, and is 0
// if they give none. x, the values and the weights are all float32 or all float64, and the others are int32.
//
// A place in a tree is a branch's index, or ~i for leaf i. That leaf has the targets and weights from leaves[i] up to
// leaves[i + 1]. Any index out of range is an error.
struct Forest {
  static constexpr Signature kSignature{.name = "forest", .required = 7, .most = 7};
  enum Operand : size_t { kRows, kRoots, kBranches, kValues, kLeaves, kTargets, kWeights };

  struct Branch {
    int32_t feature;
    int32_t yes;  // These two are places. If they are branches, they come before this one.
    int32_t no;
    int32_t nan_is_yes;
    int32_t first;    // An index of the values.
    int32_t members;  // Is the feature one of so many values? If 0: is it at most the first?
  };
  static constexpr int64_t kBranchWidth = sizeof(Branch) / sizeof(int32_t);

  int64_t targets = 1;
  Vote vote = Vote::kSum;

  void fields(Fields& field) {
    field("targets", targets);
    field("vote", vote);
  }
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

// The operands of a Forest that describe its trees. Its functions throw for an index out of range.
struct Trees {
  std::span<const int32_t> roots;
  std::span<const Forest::Branch> branches;
  int64_t value_count = 0;
  std::span<const int32_t> leaves;
  std::span<const int32_t> targets;
  int64_t feature_count = 0;
  int64_t target_count = 0;

  const Forest::Branch& branch(int32_t place) const;
  // The first of a leaf's entries among the targets and weights, and the end of them.
  std::pair<int32_t, int32_t> entries(int32_t place) const;
};

// (wins [rows, classes, classes]), of float32 -> [rows, classes]. From the probability that class i beats class j, to
// the probability of each class. It is the second method of Wu, Lin and Weng (2004), stopped where LIBSVM stops it.
struct CouplePairs {
  static constexpr Signature kSignature{.name = "couple_pairs"};
  Types infer(const Operands& operands) const;
  double flops(const Operands& operands, const Types& results) const;
};

}  // namespace mxflow::dfp
