// Strings and narrow types through the operators that only move or compare elements.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// Such an operator's importer sees the holder's plain numbers, and needs no word on the kind.
class CarriedKind {
 public:
  // Makes the inputs plain, if the operator is one of those. It goes by its name in the table of operators.
  CarriedKind(ir::Builder builder, std::string_view name, std::span<const Attribute> attributes, Items& inputs);

  // Gives the outputs that hold those elements their kind again.
  void restore(Items& outputs);

 private:
  void replace_by_ranks(llvm::ArrayRef<Item*> all);

  ir::Builder builder_;
  Item example_;                       // Of the kind, with the text that all share.
  size_t outputs_ = 0;                 // The first so many hold the elements.
  ir::Value* span_by_rank_ = nullptr;  // If the importer sees the strings' ranks.
};

}  // namespace mxflow::importer
