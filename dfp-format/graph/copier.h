// Copying nodes into another graph.
#pragma once

#include <unordered_map>

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// The copies keep their types and origins, and share the constants' elements.
class Copier {
 public:
  explicit Copier(Graph& target) : target_(target) {}

  // Makes the copies read `other` in the place of `value`.
  void substitute(const Value* value, Value* other) { copies_[value] = other; }
  // What stands for a value in the target. A constant is added the first time. Null stays null.
  Value* copy_of(const Value* value);

  // Inserts before `before`, or at the end if that is null.
  void copy(const Node& node, Region& target, Node* before = nullptr);
  // With its arguments and results.
  void copy(const Region& region, Region& target);

 private:
  Graph& target_;
  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace mxflow::ir
