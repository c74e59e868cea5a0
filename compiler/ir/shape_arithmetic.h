// Working out, element by element, the small tensors of integers or bools that a graph computes from shapes.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// What is known of the elements of the node's first result, if it is such a tensor. See dfp::Fact::elements.
std::optional<Dims> known_elements(const Node& node);

// The elements of such a tensor, be it constant or computed, if all are known.
std::optional<Ints> known_numbers(const Value& value);

}  // namespace mxflow::ir
