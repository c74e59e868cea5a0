// From decision trees as ONNX has them to the operands of a dfp::Forest.
#include "compiler/importer/operators/tree_tables.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <cmath>
#include <map>

#include "dfp-format/base/limits.h"

namespace mxflow::importer {
namespace {

using TreeBranch = OnnxTrees::Branch;

// Leaves only kAtMost and kMember. Nothing is at most NaN, or a member of it.
void simplify_test(TreeBranch& branch, ElementType type) {
  using enum TreeTest;
  const TreeTest test = std::exchange(branch.test, branch.test >= kEqual ? kMember : kAtMost);
  if (branch.values.empty()) branch.values = {NAN};
  double& value = branch.values[0];
  if (test == kNotEqual) branch.nan_is_true = true;
  if (test == kNotEqual || ((test == kAtLeast || test == kGreater) && !std::isnan(value))) {
    std::swap(branch.if_true, branch.if_false);
    branch.nan_is_true = !branch.nan_is_true;
  }
  if (test == kLess || test == kAtLeast) {
    value = value == -INFINITY              ? NAN
            : type == ElementType::kFloat32 ? std::nextafter(static_cast<float>(value), -INFINITY)
                                            : std::nextafter(value, -HUGE_VAL);
  }
}

// The branches that the roots lead to, each after those that it leads to.
dfp::Ints in_post_order(const OnnxTrees& trees) {
  enum class Mark : uint8_t { kNew, kOpen, kListed };
  std::vector<Mark> marks(trees.branches.size(), Mark::kNew);
  dfp::Ints order;
  dfp::Ints pending;
  const auto visit = [&](int64_t place) {
    if (place >= std::ssize(trees.branches) || ~place >= std::ssize(trees.leaves)) {
      invalid("a tree leads to a node that does not exist");
    }
    if (place >= 0 && marks[place] == Mark::kOpen) invalid("a tree has a cycle");
    if (place >= 0) pending.push_back(place);
  };
  for (const int64_t root : trees.roots) {
    for (visit(root); !pending.empty();) {
      const int64_t place = pending.back();
      if (marks[place] == Mark::kNew) {
        marks[place] = Mark::kOpen;
        visit(trees.branches[place].if_false);
        visit(trees.branches[place].if_true);
        continue;
      }
      if (std::exchange(marks[place], Mark::kListed) == Mark::kOpen) order.push_back(place);
      pending.pop_back();
    }
  }
  return order;
}

// LightGBM's converter writes a set as a chain of tests for equality, each with its own copy of what follows a member.
// So equal subtrees become one, and then such a chain becomes one test.
class SetFinder {
 public:
  explicit SetFinder(OnnxTrees& trees) : trees_(trees), twins_(trees.branches.size()) {}

  void run() {
    for (const int64_t place : in_post_order(trees_)) {
      dfp::LimitScope::check_time();
      TreeBranch& branch = trees_.branches[place];
      branch.if_true = first_twin(branch.if_true);
      branch.if_false = first_twin(branch.if_false);
      if (branch.test == TreeTest::kMember && branch.if_false >= 0) absorb(branch, trees_.branches[branch.if_false]);
      dfp::Ints key{static_cast<int64_t>(branch.test), branch.feature, branch.nan_is_true ? 1 : 0, branch.if_true,
                    branch.if_false};
      for (const double value : branch.values) key.push_back(std::bit_cast<int64_t>(value));
      twins_[place] = branches_.try_emplace(std::move(key), place).first->second;
    }
  }

 private:
  // Each link of a chain has a copy of the members after it.
  static constexpr size_t kMostMembers = 64;

  int64_t first_twin(int64_t place) {
    if (place >= 0) return twins_[place];
    dfp::Ints key;
    for (const auto& [target, weight] : trees_.leaves[~place])
      key.insert(key.end(), {target, std::bit_cast<int64_t>(weight)});
    return leaves_.try_emplace(std::move(key), place).first->second;
  }

  static void absorb(TreeBranch& branch, const TreeBranch& next) {
    if (next.test != TreeTest::kMember || next.feature != branch.feature || next.if_true != branch.if_true ||
        next.values.size() >= kMostMembers) {
      return;
    }
    llvm::append_range(branch.values, next.values);
    branch.nan_is_true |= next.nan_is_true;
    branch.if_false = next.if_false;
  }

  OnnxTrees& trees_;
  dfp::Ints twins_;
  std::map<dfp::Ints, int64_t> branches_;
  std::map<dfp::Ints, int64_t> leaves_;
};

class ForestTables {
 public:
  ForestTables(const OnnxTrees& trees, int64_t targets)
      : trees_(trees),
        target_count_(targets),
        branch_places_(trees.branches.size()),
        leaf_places_(trees.leaves.size()) {
    for (const int64_t place : in_post_order(trees)) add_branch(place);
    for (const int64_t root : trees.roots) roots_.push_back(new_place(root));
    if (std::max({branches_.size(), values_.size(), weights_.size(), leaves_.size()}) > INT32_MAX) {
      fail(ErrorKind::kResource, "the trees have too many nodes");
    }
  }

  ir::Values operands_after(ir::Builder& builder, ir::Value* rows) const {
    const auto indices = [&](const dfp::Ints& list, const dfp::Ints& shape = {}) {
      return builder.constant(
          dfp::tensor_from_ints(ElementType::kInt32, shape.empty() ? dfp::Ints{std::ssize(list)} : shape, list));
    };
    const auto numbers = [&](const std::vector<double>& list) {
      return builder.constant(dfp::tensor_from_doubles(rows->type().element, {std::ssize(list)}, list));
    };
    constexpr int64_t kWidth = dfp::Forest::kBranchWidth;
    return {rows,
            indices(roots_),
            indices(branches_, {std::ssize(branches_) / kWidth, kWidth}),
            numbers(values_),
            indices(leaves_),
            indices(targets_),
            numbers(weights_)};
  }

 private:
  int64_t new_place(int64_t place) {
    if (place >= 0) return branch_places_[place];
    int64_t& known = leaf_places_[~place];
    if (known < 0) return known;
    for (const auto& [target, weight] : trees_.leaves[~place]) {
      if (target < 0 || target >= target_count_)
        invalid("a leaf names target {}, but there are {}", target, target_count_);
      targets_.push_back(target);
      weights_.push_back(weight);
    }
    known = ~(std::ssize(leaves_) - 1);
    leaves_.push_back(std::ssize(targets_));
    return known;
  }

  void add_branch(int64_t place) {
    const TreeBranch& branch = trees_.branches[place];
    if (branch.feature < 0 || branch.feature >= INT32_MAX) invalid("a tree reads feature {}", branch.feature);
    branch_places_[place] = std::ssize(branches_) / dfp::Forest::kBranchWidth;
    branches_.insert(branches_.end(),
                     {branch.feature, new_place(branch.if_true), new_place(branch.if_false), branch.nan_is_true ? 1 : 0,
                      std::ssize(values_), branch.test == TreeTest::kMember ? std::ssize(branch.values) : 0});
    llvm::append_range(values_, branch.values);
  }

  const OnnxTrees& trees_;
  int64_t target_count_;
  dfp::Ints branch_places_;
  dfp::Ints leaf_places_;  // 0 until it has one.
  dfp::Ints roots_;
  dfp::Ints branches_;
  std::vector<double> values_;
  dfp::Ints leaves_{0};
  dfp::Ints targets_;
  std::vector<double> weights_;
};

}  // namespace

bool OnnxTrees::fits_float32() const {
  return llvm::all_of(branches, [](const Branch& branch) {
    return llvm::all_of(branch.values,
                        [](double value) { return std::isnan(value) || static_cast<float>(value) == value; });
  });
}

ir::Value* add_forest(ir::Builder& builder, ir::Value* rows, OnnxTrees trees, const dfp::Forest& op) {
  const dfp::Dim features = rows->type().dim(1);
  for (TreeBranch& branch : trees.branches) {
    simplify_test(branch, rows->type().element);
    if (features.is_number() && branch.feature >= features.number()) {
      invalid("a tree reads feature {}, but a row has {}", branch.feature, features.number());
    }
  }
  if (llvm::any_of(trees.branches, [](const TreeBranch& branch) { return branch.test == TreeTest::kMember; })) {
    SetFinder(trees).run();
  }
  return builder.add(op, ForestTables(trees, op.targets).operands_after(builder, rows));
}

}  // namespace mxflow::importer
