// Laying out decision trees as slots.
#include "runtime/devices/cpu/trees/packed_forest.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "dfp-format/core/ops/estimators.h"

namespace mxflow::runtime::cpu {
namespace {

using dfp::Forest;

template <class T>
class ForestPacker {
 public:
  using Result = PackedForest<T>;
  using Key = typename Result::Key;
  using Slot = typename Result::Slot;

  ForestPacker(const ir::Node& node, Result& result) : result_(result) {
    for (size_t index = Forest::kRoots; index < tables_.size(); ++index) tables_[index] = node.input(index)->load();
    const auto list = [&](size_t index) { return tables_[index]->template elements<int32_t>(); };
    values_ = tables_[Forest::kValues]->template elements<T>();
    trees_ = {list(Forest::kRoots),
              {reinterpret_cast<const Forest::Branch*>(list(Forest::kBranches).data()),
               list(Forest::kBranches).size() / Forest::kBranchWidth},
              std::ssize(values_),
              list(Forest::kLeaves),
              list(Forest::kTargets),
              INT32_MAX,
              node.as<Forest>()->targets};
  }

  void pack() {
    add_leaves();
    find_categories();
    has_plain_leaves_ = std::ranges::none_of(trees_.roots, [&](int32_t root) { return target_of(root) == kSeveral; });
    for (const Forest::Branch& branch : trees_.branches) places_.push_back(add_branch(branch));
    for (const int32_t root : trees_.roots) {
      const auto slot = static_cast<uint32_t>(result_.slots.size());
      const int32_t depth = put(place_of(root));
      result_.trees.push_back({slot, depth, has_plain_leaves_ ? std::max(target_of(root), 0) : kSeveral});
    }
    if (result_.columns.empty()) result_.columns.push_back({});
  }

 private:
  // In place of the one target that all leaves below a place give to.
  static constexpr int32_t kNone = -1;
  static constexpr int32_t kSeveral = -2;

  struct Place {
    Slot slot;
    int32_t depth = 0;
  };

  struct Categories {
    std::vector<T> values;
    uint32_t first_column = 0;
  };

  // Weights of 0 are left out, which leaves most leaves of a classifier with one.
  void add_leaves() {
    const std::span<const T> weights = tables_[Forest::kWeights]->template elements<T>();
    for (int32_t leaf = 0; leaf + 1 < std::ssize(trees_.leaves); ++leaf) {
      const auto [first, end] = trees_.entries(~leaf);
      first_entries_.push_back(result_.entries.size());
      int32_t target = kNone;
      for (int32_t entry = first; entry < end; ++entry) {
        if (weights[entry] == 0) continue;
        result_.entries.push_back({weights[entry], static_cast<uint32_t>(trees_.targets[entry]), 0});
        target = target == kNone ? trees_.targets[entry] : kSeveral;
      }
      if (target == kNone) result_.entries.push_back({});
      result_.entries.back().is_last = 1;
      leaf_targets_.push_back(target);
    }
  }

  int32_t target_of(int32_t place) const {
    if (place >= std::ssize(branch_targets_) || ~place >= std::ssize(leaf_targets_)) {
      invalid("a tree leads to a place that does not exist");
    }
    return place >= 0 ? branch_targets_[place] : leaf_targets_[~place];
  }

  std::span<const T> members_of(const Forest::Branch& branch) const {
    return values_.subspan(branch.first, branch.members);
  }

  // It also checks each branch, and finds its target.
  void find_categories() {
    int64_t members = 0;
    for (int32_t place = 0; place < std::ssize(trees_.branches); ++place) {
      const Forest::Branch& branch = trees_.branch(place);
      const auto [low, high] = std::minmax({target_of(branch.yes), target_of(branch.no)});
      branch_targets_.push_back(low == kNone || low == high ? high : kSeveral);
      result_.least_features = std::max<int64_t>(result_.least_features, branch.feature + 1);
      members += branch.members;
      if (members > std::ssize(values_)) invalid("the sets of the branches overlap");
      for (const T member : members_of(branch)) {
        if (!std::isnan(member)) categories_[branch.feature].values.push_back(member);
      }
      if (branch.members > 0) categories_.try_emplace(branch.feature);
    }
    for (auto& [feature, categories] : categories_) {
      std::vector<T>& all = categories.values;
      std::ranges::sort(all);
      all.erase(std::unique(all.begin(), all.end()), all.end());
      if (all.empty()) all.push_back(0);
      categories.first_column = result_.columns.size();
      for (int64_t first = 0; first < std::ssize(all); first += Result::kCategories) {
        const auto end = all.begin() + std::min(first + Result::kCategories, std::ssize(all));
        result_.columns.push_back({feature, Result::kTopBit, {all.begin() + first, end}});
      }
    }
  }

  Place place_of(int32_t place) const {
    if (place >= 0) return places_[place];
    const uint32_t first = first_entries_[~place];
    return {{.limit = has_plain_leaves_ ? std::bit_cast<Key>(result_.entries[first].weight) : first}};
  }

  // Returns its depth.
  int32_t put(Place place) {
    if (result_.slots.size() == UINT32_MAX) fail(ErrorKind::kResource, "the trees have too many branches");
    if (place.depth == 0) place.slot.next = result_.slots.size();
    result_.slots.push_back(place.slot);
    return place.depth;
  }

  // Each way to a place gets a copy of its slot, so that the two ways from a branch lie side by side.
  Place add_test(uint32_t column, Key mask, Key limit, const Place& at_most, const Place& above) {
    const auto next = static_cast<uint32_t>(result_.slots.size());
    const int32_t depth = put(at_most);
    return {{mask, limit, column, next}, 1 + std::max(depth, put(above))};
  }

  Place add_branch(const Forest::Branch& branch) {
    if (branch.members > 0) return add_set(branch);
    const bool nan_is_yes = branch.nan_is_yes != 0;
    const auto [entry, is_new] = ordered_columns_.try_emplace({branch.feature, nan_is_yes}, result_.columns.size());
    if (is_new) result_.columns.push_back({branch.feature, nan_is_yes ? 0 : ~Key{0}});
    const T threshold = values_[branch.first];
    return add_test(entry->second, ~Key{0}, std::isnan(threshold) ? 0 : Result::ordered_key(threshold),
                    place_of(branch.yes), place_of(branch.no));
  }

  // One test for each column that holds some of the members.
  Place add_set(const Forest::Branch& branch) {
    const Categories& categories = categories_.at(branch.feature);
    std::map<int64_t, Key> masks;
    for (const T member : members_of(branch)) {
      if (std::isnan(member)) continue;
      const int64_t index = std::ranges::lower_bound(categories.values, member) - categories.values.begin();
      masks[index / Result::kCategories] |= Key{1} << index % Result::kCategories;
    }
    if (branch.nan_is_yes != 0) masks[masks.empty() ? 0 : masks.begin()->first] |= Result::kTopBit;
    Place place = place_of(branch.no);
    for (const auto& [part, mask] : masks) {
      place = add_test(categories.first_column + part, mask, 0, place, place_of(branch.yes));
    }
    return place;
  }

  Result& result_;
  std::array<dfp::TensorPtr, Forest::kSignature.most> tables_;
  dfp::Trees trees_;
  std::span<const T> values_;
  std::vector<uint32_t> first_entries_;  // These two are by leaf.
  std::vector<int32_t> leaf_targets_;
  std::vector<int32_t> branch_targets_;  // These two are by branch.
  std::vector<Place> places_;
  bool has_plain_leaves_ = false;
  std::map<int32_t, Categories> categories_;  // By feature.
  std::map<std::pair<int32_t, bool>, uint32_t> ordered_columns_;
};

}  // namespace

template <class T>
PackedForest<T>::PackedForest(const ir::Node& node) {
  operands = Forest::kSignature.most - operand;
  bytes = this;
  ForestPacker<T>(node, *this).pack();
}

template struct PackedForest<float>;
template struct PackedForest<double>;

}  // namespace mxflow::runtime::cpu
