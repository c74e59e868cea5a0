// Looking elements up in constant tables, whatever their type.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// Where each element of x stands among the constant keys, or -1. Of equal keys the first counts, or the last. Both are
// strings, integers or floats, and a NaN finds a NaN.
ir::Value* index_among(ir::Builder& builder, const Item& x, const Item& keys, bool last_counts = false);

// The list's elements at those indices, of which -1 is the last.
Item pick_from(ir::Builder& builder, const Item& list, ir::Value* indices);

// Two lists of one kind, as one.
Item joined_lists(ir::Builder& builder, Item first, Item second);

// The constant list in whichever of the two attributes the node has.
Item integers_or_strings(NodeContext& node, std::string_view integers, std::string_view strings);

// The number of its elements.
int64_t length_of_list(const Item& constant);

}  // namespace mxflow::importer
