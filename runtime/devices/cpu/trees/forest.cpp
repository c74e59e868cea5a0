// Taking rows down decision trees, eight paths at a time: of eight rows in one tree, or of one row in eight trees.
// Either way the weights are added in the trees' order, so a row's result does not depend on the rows beside it.
#include "runtime/devices/cpu/trees/forest.h"

#include <cmath>

#include "dfp-format/core/ops/estimators.h"
#include "runtime/devices/cpu/platform/tasks.h"
#include "runtime/devices/cpu/trees/packed_forest.h"

namespace mxflow::runtime::cpu {
namespace {

// A step waits about 12 cycles for its two loads and takes under 2 to issue. More paths would not fit in registers.
constexpr int64_t kPaths = 8;
constexpr double kCyclesPerStep = 2;

template <class T>
class ForestWalker {
 public:
  using Trees = PackedForest<T>;
  using Key = typename Trees::Key;
  using Slot = typename Trees::Slot;
  using Tree = typename Trees::Tree;
  using Paths = std::array<uint32_t, kPaths>;

  ForestWalker(const Trees& forest, const Call& call)
      : forest_(&forest), features_(call.input(0).dim(1).number()), targets_(call.output().dim(1).number()) {}

  int64_t columns() const { return std::ssize(forest_->columns); }
  int64_t trees() const { return std::ssize(forest_->trees); }

  // The keys of `count` rows, at most `kLanes`, as [column][kLanes]. The last row fills the lanes that are left.
  template <int64_t kLanes>
  void read_keys(const Buffers& buffers, int64_t first_row, int64_t count, Key* keys) const {
    if (features_ == 0) return void(std::fill_n(keys, kLanes, 0));
    std::array<const T*, kLanes> rows{};
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      rows[lane] = buffers.input<T>(0) + (first_row + std::min(lane, count - 1)) * features_;
    }
    for (const typename Trees::Column& column : forest_->columns) {
      for (const T* row : rows) {
        const T x = row[column.feature];
        const Key key = column.categories.empty() ? Trees::ordered_key(x) : category_key(x, column.categories);
        *keys++ = std::isnan(x) ? column.nan_key : key;
      }
    }
  }

  // Runs a block of rows through all trees. `keys` has room for the block's, in whole groups.
  void run_rows(const Buffers& buffers, Range rows, Key* keys) const {
    const int64_t group_keys = columns() * kPaths;
    for (int64_t row = rows.begin; row < rows.end; row += kPaths) {
      read_keys<kPaths>(buffers, row, rows.end - row, keys + (row - rows.begin) * columns());
    }
    T* const first_scores = buffers.output<T>() + rows.begin * targets_;
    std::fill_n(first_scores, rows.size() * targets_, T{0});
    for (const Tree tree : forest_->trees) {
      T* scores = first_scores;
      const Key* group = keys;
      for (int64_t left = rows.size(); left > 0; left -= kPaths, group += group_keys, scores += kPaths * targets_) {
        Paths paths;
        paths.fill(tree.root);
        paths = descend<kPaths>(paths, tree.depth, group);
        for (int64_t lane = 0; lane < std::min(left, kPaths); ++lane) add(tree, paths[lane], scores + lane * targets_);
      }
    }
  }

  // The leaves of one row in the trees from `first` on. It writes kPaths of them, also past the last tree.
  void find_leaves(int64_t first, const Key* keys, uint32_t* leaves) const {
    Paths paths;
    int32_t depth = 0;
    for (int64_t lane = 0; lane < kPaths; ++lane) {
      const Tree& tree = forest_->trees[std::min(first + lane, trees() - 1)];
      paths[lane] = tree.root;
      depth = std::max(depth, tree.depth);
    }
    std::ranges::copy(descend<1>(paths, depth, keys), leaves);
  }

  void add_leaves(const Buffers& buffers, int64_t row, const uint32_t* leaves) const {
    T* scores = buffers.output<T>() + row * targets_;
    std::fill_n(scores, targets_, T{0});
    for (const Tree tree : forest_->trees) add(tree, *leaves++, scores);
  }

 private:
  static Key category_key(T x, const std::vector<T>& categories) {
    Key below = 0;
    for (const T category : categories) below += category < x ? 1 : 0;
    return below < categories.size() && categories[below] == x ? Key{1} << below : 0;
  }

  // With one lane of keys, all paths read that.
  template <int64_t kLanes>
  Paths descend(Paths paths, int32_t depth, const Key* keys) const {
    const Slot* slots = forest_->slots.data();
    for (; depth > 0; --depth) {
      Key masks = 0;
#pragma GCC unroll 8
      for (int64_t path = 0; path < kPaths; ++path) {
        const Slot& slot = slots[paths[path]];
        masks |= slot.mask;
        paths[path] = slot.next + ((keys[slot.column * kLanes + path % kLanes] & slot.mask) > slot.limit ? 1 : 0);
      }
      if (masks == 0) break;
    }
    return paths;
  }

  void add(const Tree& tree, uint32_t leaf, T* scores) const {
    const Key contents = forest_->slots[leaf].limit;
    if (tree.target >= 0) {
      scores[tree.target] += std::bit_cast<T>(contents);
      return;
    }
    for (const auto* entry = &forest_->entries[contents];; ++entry) {
      scores[entry->target] += entry->weight;
      if (entry->is_last) break;
    }
  }

  const Trees* forest_;
  int64_t features_;
  int64_t targets_;
};

template <class T>
double cycles_of_a_row(const PackedForest<T>& forest) {
  double steps = static_cast<double>(forest.columns.size());
  for (const auto& tree : forest.trees) steps += tree.depth + 1;
  return kCyclesPerStep * steps;
}

// The threads share the trees.
template <class T>
Kernel for_few_rows(const PackedForest<T>& forest, const Call& call, const Target& target) {
  const ForestWalker<T> walker(forest, call);
  const int64_t rows = call.output().dim(0).number();
  const int64_t groups = divide_up(walker.trees(), kPaths);
  Kernel kernel{.name = "forest, by trees"};
  const ThreadScratch<typename PackedForest<T>::Key> key_array(kernel, rows * walker.columns(), 1);
  const ThreadScratch<uint32_t> leaf_array(kernel, rows * groups * kPaths, 1);
  const Tasks tasks(rows * groups, static_cast<double>(rows) * cycles_of_a_row(forest), target.threads);
  kernel.run = [=](const Buffers& buffers) {
    auto* keys = key_array.in(buffers, 0);
    uint32_t* leaves = leaf_array.in(buffers, 0);
    for (int64_t row = 0; row < rows; ++row)
      walker.template read_keys<1>(buffers, row, 1, keys + row * walker.columns());
    tasks.run(buffers, [&](Range part, int /*thread*/) {
      for (int64_t index = part.begin; index < part.end; ++index) {
        walker.find_leaves(index % groups * kPaths, keys + index / groups * walker.columns(), leaves + index * kPaths);
      }
    });
    for (int64_t row = 0; row < rows; ++row) walker.add_leaves(buffers, row, leaves + row * groups * kPaths);
  };
  return kernel;
}

// The threads share the rows. Every tree is read once for a block of them, whose keys stay in the cache.
template <class T>
Kernel for_many_rows(const PackedForest<T>& forest, const Call& call, const Target& target) {
  using Key = typename PackedForest<T>::Key;
  const ForestWalker<T> walker(forest, call);
  const int64_t rows = call.output().dim(0).number();
  const int64_t groups = divide_up(rows, kPaths);
  const int64_t group_bytes =
      kPaths * static_cast<int64_t>(sizeof(Key)) * (walker.columns() + call.output().dim(1).number());
  const int64_t most_groups = std::max<int64_t>(target.level2_bytes / 4 / group_bytes, 1);
  const int64_t blocks = std::min(groups, round_up(divide_up(groups, most_groups), target.threads));
  Kernel kernel{.name = "forest, by rows"};
  const ThreadScratch<Key> key_array(kernel, divide_up(groups, blocks) * kPaths * walker.columns(), target.threads);
  const Tasks tasks(blocks, static_cast<double>(rows) * cycles_of_a_row(forest), target.threads);
  kernel.run = [=](const Buffers& buffers) {
    tasks.run(buffers, [&](Range part, int thread) {
      for (int64_t block = part.begin; block < part.end; ++block) {
        const Range own = part_of(groups, blocks, block);
        walker.run_rows(buffers, {own.begin * kPaths, std::min(own.end * kPaths, rows)}, key_array.in(buffers, thread));
      }
    });
  };
  return kernel;
}

template <class T>
Kernel make_forest_of(const Call& call, const Target& target) {
  const auto& forest = static_cast<const PackedForest<T>&>(*call.packed);
  if (const int64_t features = call.input(0).dim(1).number(); features < forest.least_features) {
    invalid("a tree reads feature {}, but a row has {}", forest.least_features - 1, features);
  }
  const bool has_few_rows = call.output().dim(0).number() < kPaths * target.threads;
  return has_few_rows ? for_few_rows(forest, call, target) : for_many_rows(forest, call, target);
}

}  // namespace

const Packed* pack_forest(const ir::Node& node, WeightStore& store) {
  const ir::Values operands = node.inputs();
  const WeightStore::Constants tables(operands.begin() + 1, operands.end());
  const dfp::Forest& op = *node.as<dfp::Forest>();
  if (op.vote != dfp::Vote::kSum || !std::ranges::all_of(tables, &ir::Value::is_constant) ||
      node.input(dfp::Forest::kRoots)->type().element_count() == 0) {
    return nullptr;
  }
  return store.share("forest", tables, {op.targets}, [&](WeightMemory& /*memory*/) -> std::unique_ptr<Packed> {
    if (node.output()->type().element == ElementType::kFloat32) return std::make_unique<PackedForest<float>>(node);
    return std::make_unique<PackedForest<double>>(node);
  });
}

std::optional<Kernel> make_forest(const Call& call, const Target& target) {
  if (call.packed == nullptr) return std::nullopt;
  return call.output().element == ElementType::kFloat32 ? make_forest_of<float>(call, target)
                                                        : make_forest_of<double>(call, target);
}

}  // namespace mxflow::runtime::cpu
