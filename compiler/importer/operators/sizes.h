// Sizes that may be open, for importers that take tensors of a fixed rank apart and must check their shapes.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// A number, or else an int64 list of one that the graph computes. The default stands for any size.
struct Size {
  Size() = default;
  Size(int64_t number) : dim(number) {}
  Size(dfp::Dim known, Value* computed) : dim(known), list(computed) {}

  bool is_any() const { return list == nullptr && !dim.is_number(); }

  dfp::Dim dim;
  Value* list = nullptr;
};

// A tensor with its sizes, which may say more than its type does before shape arithmetic is folded.
struct Sized {
  Value* value = nullptr;
  std::vector<Size> sizes;

  const Size& operator[](size_t axis) const { return sizes[axis]; }
};

class Sizes {
 public:
  explicit Sizes(NodeContext& node) : node_(&node) {}

  Size sum(Size a, Size b) const;
  Size difference(Size a, Size b) const;
  Size product(Size a, Size b) const;
  // Throws if it is known to leave a remainder. Otherwise the reshape that uses it does. `role` names the whole.
  Size quotient(Size whole, Size parts, std::string_view role) const;

  // As an int64 list.
  Value* list(llvm::ArrayRef<Size> sizes) const;
  Value* reshape(Value* x, llvm::ArrayRef<Size> sizes) const;

  // x, which must have these sizes. What cannot be checked now is checked when the model runs.
  Sized require(Value* x, std::string_view role, llvm::ArrayRef<Size> sizes) const;
  Sized require_rank(Value* x, std::string_view role, size_t rank) const {
    return require(x, role, std::vector<Size>(rank));
  }

 private:
  NodeContext* node_;
};

}  // namespace mxflow::importer
