// Making and combining tensors of strings.
#pragma once

#include <string>

#include "compiler/importer/item.h"

namespace mxflow::importer {

using Strings = std::vector<std::string>;

// A list, unless a shape is given.
Item constant_strings(ir::Graph& graph, const Strings& strings, std::optional<dfp::Ints> shape = std::nullopt);
// The strings of an item that `constant_strings` made.
Strings known_strings(const Item& strings);

// An item of that kind from its holder. If it has strings, they must all be empty.
Item as_kind(ir::Builder& builder, Item holder, const ElementKind& kind);

// In bytes, in the strings' shape.
ir::Value* lengths_of(ir::Builder& builder, const Item& strings);
// The sum of the lengths, as a list of one.
ir::Value* total_length(ir::Builder& builder, const Item& strings);
// The strings that lie one after another in `text`.
Item strings_from(ir::Builder& builder, ir::Value* lengths, ir::Value* text);
// The same strings, with a text that holds them in order and nothing else.
Item compacted(ir::Builder& builder, const Item& strings);

// A text as two that follow each other. The second is empty unless `share_text` made it.
std::pair<ir::Value*, ir::Value*> start_and_rest(ir::Builder& builder, ir::Value* text);

// Gives them all one text, so that their spans can be mixed. Only the first may be a sequence.
void share_text(ir::Builder& builder, llvm::ArrayRef<Item*> all);

}  // namespace mxflow::importer
