// Decision trees in a form in which every step down is the same few instructions, with no jump.
//
// A row first becomes unsigned keys, one for each column. Then a step from a slot goes to `next`, or to the slot after
// that if `(key & mask) > limit`. So a processor can take the steps of several rows or trees at once, and never guesses
// a way wrongly.
#pragma once

#include <bit>
#include <vector>

#include "dfp-format/graph/graph.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::cpu {

// `T` is float or double.
template <class T>
struct PackedForest final : Packed {
  using Key = std::conditional_t<std::is_same_v<T, float>, uint32_t, uint64_t>;
  static constexpr Key kTopBit = Key{1} << (8 * sizeof(Key) - 1);
  // A column for sets has a bit for each of so many categories, and the top one for NaN.
  static constexpr int64_t kCategories = 8 * sizeof(Key) - 1;

  // It compares as the number does, and lies strictly between the least key and the greatest.
  static Key ordered_key(T number) {
    const auto bits = std::bit_cast<Key>(number + T{0});
    return bits ^ (kTopBit | (Key{0} - bits / kTopBit));
  }

  struct Column {
    int32_t feature;
    Key nan_key;
    std::vector<T> categories;  // In rising order. Without any, the column holds ordered keys.
  };

  // A leaf has a mask of 0 and leads to itself, so its limit is free for what it gives.
  struct Slot {
    Key mask;
    Key limit;
    uint32_t column;
    uint32_t next;
  };

  struct Tree {
    uint32_t root;
    int32_t depth;  // Of its deepest leaf.
    // If all leaves give to this one, their limit is the weight's bits. If it is negative, their limit is the index of
    // their first entry.
    int32_t target;
  };

  struct Entry {
    T weight;
    uint32_t target : 31;
    uint32_t is_last : 1;
  };

  // The node's operands after the first must be constants. Throws if they are not trees.
  explicit PackedForest(const ir::Node& node);

  std::vector<Column> columns;  // At least one.
  std::vector<Slot> slots;
  std::vector<Tree> trees;
  std::vector<Entry> entries;
  int64_t least_features = 0;  // That a row must have.
};

extern template struct PackedForest<float>;
extern template struct PackedForest<double>;

}  // namespace mxflow::runtime::cpu
