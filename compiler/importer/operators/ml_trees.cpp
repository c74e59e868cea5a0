// Importing the tree ensembles of ai.onnx.ml.
#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <set>

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/lookup.h"
#include "compiler/importer/operators/ml_scores.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/tree_tables.h"

namespace mxflow::importer {
namespace {

using Doubles = std::vector<double>;

Doubles tensor_numbers(NodeContext& node, const std::string& name) {
  const std::optional<dfp::TensorPtr> tensor = node.find<dfp::TensorPtr>(name);
  return tensor ? dfp::to_doubles((*tensor)->view()) : Doubles();
}

Doubles floats_or_tensor(NodeContext& node, const std::string& name) {
  const Floats floats = node.find<Floats>(name).value_or(Floats());
  const Doubles doubles = tensor_numbers(node, name + "_as_tensor");
  if (!floats.empty() && !doubles.empty()) invalid("has {} both as a list and as a tensor", name);
  return floats.empty() ? doubles : Doubles(floats.begin(), floats.end());
}

template <class List>
List one_each(List list, size_t count, std::string_view name) {
  if (list.size() != count) invalid("attribute {} must have {} entries, not {}", quote(name), count, list.size());
  return list;
}

Ints integers_for_each(NodeContext& node, const std::string& name, size_t count) {
  return one_each(node.list(name), count, name);
}

Ints nans_that_are_true(NodeContext& node, size_t count) {
  constexpr const char* kName = "nodes_missing_value_tracks_true";
  return node.list(kName).empty() ? Ints(count) : integers_for_each(node, kName, count);
}

// The place of each node, by the numbers of its tree and of itself.
class NodePlaces {
 public:
  void add(int64_t tree, int64_t node, int64_t place) { entries_.push_back({{tree, node}, place}); }

  void sort() {
    std::ranges::sort(entries_);
    const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::first);
    if (twice != entries_.end()) invalid("tree {} has node {} twice", twice->first.first, twice->first.second);
  }

  int64_t find(int64_t tree, int64_t node) const {
    const std::pair key(tree, node);
    const auto found = std::ranges::lower_bound(entries_, key, {}, &Entry::first);
    if (found == entries_.end() || found->first != key) invalid("tree {} has no node {}", tree, node);
    return found->second;
  }

 private:
  using Entry = std::pair<std::pair<int64_t, int64_t>, int64_t>;
  std::vector<Entry> entries_;
};

TreeTest test_named(const std::string& mode) {
  constexpr std::array kModes{"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = llvm::find(kModes, mode);
  if (found == kModes.end()) invalid("a node has the unknown mode {}", quote(mode));
  return static_cast<TreeTest>(found - kModes.begin());
}

// A weight at a branch is never reached.
void read_leaf_weights(NodeContext& node, const std::string& stem, const NodePlaces& places, OnnxTrees& trees) {
  const Doubles weights = floats_or_tensor(node, stem + "_weights");
  const Ints tree_ids = integers_for_each(node, stem + "_treeids", weights.size());
  const Ints node_ids = integers_for_each(node, stem + "_nodeids", weights.size());
  const Ints targets = integers_for_each(node, stem + "_ids", weights.size());
  for (size_t index = 0; index < weights.size(); ++index) {
    const int64_t place = places.find(tree_ids[index], node_ids[index]);
    if (place < 0) trees.leaves[~place].emplace_back(targets[index], weights[index]);
  }
}

// The older operators list branches and leaves together. A tree's first node is its root.
OnnxTrees read_listed_nodes(NodeContext& node, const std::string& stem) {
  const auto modes = node.require<Strings>("nodes_modes");
  const size_t count = modes.size();
  const Ints tree_ids = integers_for_each(node, "nodes_treeids", count);
  const Ints node_ids = integers_for_each(node, "nodes_nodeids", count);
  const Ints features = integers_for_each(node, "nodes_featureids", count);
  const Ints if_true = integers_for_each(node, "nodes_truenodeids", count);
  const Ints if_false = integers_for_each(node, "nodes_falsenodeids", count);
  const Doubles values = one_each(floats_or_tensor(node, "nodes_values"), count, "nodes_values");
  const Ints nans = nans_that_are_true(node, count);
  floats_or_tensor(node, "nodes_hitrates");  // Only a hint.

  OnnxTrees trees;
  NodePlaces places;
  std::set<int64_t> begun;
  int64_t branches = 0;
  for (size_t index = 0; index < count; ++index) {
    const int64_t place = modes[index] == "LEAF" ? ~std::ssize(trees.leaves) : branches++;
    if (place < 0) trees.leaves.emplace_back();
    places.add(tree_ids[index], node_ids[index], place);
    if (begun.insert(tree_ids[index]).second) trees.roots.push_back(place);
  }
  places.sort();
  for (size_t index = 0; index < count; ++index) {
    if (modes[index] == "LEAF") continue;
    trees.branches.push_back({test_named(modes[index]),
                              features[index],
                              {values[index]},
                              nans[index] != 0,
                              places.find(tree_ids[index], if_true[index]),
                              places.find(tree_ids[index], if_false[index])});
  }
  read_leaf_weights(node, stem, places, trees);
  return trees;
}

// In TreeEnsemble's order.
enum class Aggregate { kAverage, kSum, kMinimum, kMaximum };

// In float32, unless the input or a threshold has more digits.
Value* tree_scores(NodeContext& node, OnnxTrees trees, int64_t targets, Aggregate aggregate, const Doubles& bases) {
  const bool is_wide = node.input(0)->type().element == ElementType::kFloat64 || !trees.fits_float32();
  const ElementType type = is_wide ? ElementType::kFloat64 : ElementType::kFloat32;
  const size_t count = std::max<size_t>(trees.roots.size(), 1);
  const dfp::Forest op{targets, aggregate == Aggregate::kMinimum   ? dfp::Vote::kMinimum
                                : aggregate == Aggregate::kMaximum ? dfp::Vote::kMaximum
                                                                   : dfp::Vote::kSum};
  Value* scores = add_forest(node, as_rows(node, node.input(0), type), std::move(trees), op);
  if (aggregate == Aggregate::kAverage) scores = node.over(scores, node.like(scores, static_cast<double>(count)));
  if (bases.empty()) return scores;
  if (std::ssize(bases) != targets) invalid("has {} base values for {} targets", bases.size(), targets);
  return node.plus(scores, node.constant(dfp::tensor_from_doubles(type, {targets}, bases)));
}

void import_tree_regressor(NodeContext& node) {
  constexpr std::array kAggregates{Aggregate::kSum, Aggregate::kAverage, Aggregate::kMinimum, Aggregate::kMaximum};
  const Aggregate aggregate =
      kAggregates[node.choice("aggregate_function", std::array{"SUM", "AVERAGE", "MIN", "MAX"})];
  Value* scores = tree_scores(node, read_listed_nodes(node, "target"), node.require<int64_t>("n_targets"), aggregate,
                              floats_or_tensor(node, "base_values"));
  node.set_output(
      post_transformed(node, node.cast(scores, ElementType::kFloat32), node.choice<PostTransform>("post_transform")));
}

// With two classes, converters give only the second one's score, and as that of class 0. It is a probability if no
// weight is negative.
void import_tree_classifier(NodeContext& node) {
  const Item labels = integers_or_strings(node, "classlabels_int64s", "classlabels_strings");
  const auto transform = node.choice<PostTransform>("post_transform");
  OnnxTrees trees = read_listed_nodes(node, "class");
  Doubles bases = floats_or_tensor(node, "base_values");
  bool has_one_score = length_of_list(labels) == 2 && bases.size() < 2;
  bool is_probability = transform != PostTransform::kLogistic;
  for (const OnnxTrees::Leaf& leaf : trees.leaves) {
    for (const auto& [target, weight] : leaf) {
      has_one_score &= target == 0;
      is_probability &= weight >= 0;
    }
  }
  const int64_t targets = has_one_score ? 1 : length_of_list(labels);
  if (!bases.empty() && std::ssize(bases) < targets) bases.resize(targets);
  Value* scores = tree_scores(node, std::move(trees), targets, Aggregate::kSum, bases);
  node.set_item(
      0, pick_from(node, labels,
                   has_one_score ? class_above(node, scores, is_probability ? 0.5 : 0) : best_class(node, scores)));
  scores = node.cast(scores, ElementType::kFloat32);
  node.set_output(1, has_one_score ? scores_of_two(node, scores, transform, is_probability)
                                   : post_transformed(node, scores, transform));
}

// Each set of members ends with a NaN.
OnnxTrees read_branches_and_leaves(NodeContext& node) {
  const Doubles modes = tensor_numbers(node, "nodes_modes");
  const size_t count = modes.size();
  const auto places = [&](const std::string& side) {
    Ints ids = integers_for_each(node, "nodes_" + side + "nodeids", count);
    const Ints are_leaves = integers_for_each(node, "nodes_" + side + "leafs", count);
    for (size_t index = 0; index < count; ++index) {
      if (ids[index] < 0) invalid("a tree leads to node {}", ids[index]);
      if (are_leaves[index] != 0) ids[index] = ~ids[index];
    }
    return ids;
  };
  const Ints if_true = places("true");
  const Ints if_false = places("false");
  const Ints features = integers_for_each(node, "nodes_featureids", count);
  const Doubles splits = one_each(tensor_numbers(node, "nodes_splits"), count, "nodes_splits");
  const Ints nans = nans_that_are_true(node, count);
  const Doubles members = tensor_numbers(node, "membership_values");
  tensor_numbers(node, "nodes_hitrates");  // Only a hint.

  OnnxTrees trees{.roots = node.require<Ints>("tree_roots")};
  if (llvm::any_of(trees.roots, [](int64_t root) { return root < 0; })) invalid("a root is negative");
  auto next_member = members.begin();
  for (size_t index = 0; index < count; ++index) {
    if (!(modes[index] >= 0 && modes[index] <= static_cast<int>(TreeTest::kMember)))
      invalid("a node has mode {}", modes[index]);
    const auto test = static_cast<TreeTest>(modes[index]);
    trees.branches.push_back(
        {test, features[index], {splits[index]}, nans[index] != 0, if_true[index], if_false[index]});
    if (test != TreeTest::kMember) continue;
    const auto end = std::find_if(next_member, members.end(), [](double value) { return std::isnan(value); });
    if (end == members.end()) invalid("membership_values has too few sets");
    trees.branches.back().values.assign(std::exchange(next_member, end + 1), end);
  }
  const Doubles weights = tensor_numbers(node, "leaf_weights");
  const Ints targets = integers_for_each(node, "leaf_targetids", weights.size());
  for (size_t index = 0; index < weights.size(); ++index) trees.leaves.push_back({{targets[index], weights[index]}});
  return trees;
}

template <class Enum>
Enum numbered_choice(NodeContext& node, std::string_view name, Enum fallback, Enum last) {
  const int64_t number = node.integer(name, static_cast<int64_t>(fallback));
  if (number < 0 || number > static_cast<int64_t>(last)) invalid("attribute {} cannot be {}", quote(name), number);
  return static_cast<Enum>(number);
}

void import_tree_ensemble(NodeContext& node) {
  as_float(node.input(0));
  const Aggregate aggregate = numbered_choice(node, "aggregate_function", Aggregate::kSum, Aggregate::kMaximum);
  const PostTransform transform = numbered_choice(node, "post_transform", PostTransform::kNone, PostTransform::kProbit);
  Value* scores = tree_scores(node, read_branches_and_leaves(node), node.require<int64_t>("n_targets"), aggregate, {});
  set_narrowed_output(node, post_transformed(node, scores, transform));
}

}  // namespace

OnnxOperators ml_tree_operators() {
  return {
      {"ai.onnx.ml.TreeEnsemble", import_tree_ensemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", import_tree_classifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", import_tree_regressor},
  };
}

}  // namespace mxflow::importer
