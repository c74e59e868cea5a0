// Working out, element by element, the small integer tensors that a graph computes from shapes.
#pragma once

#include "compiler/passes/rewriting.h"

namespace mxflow::passes {

// What is known of the elements of the node's first result, if it is such a tensor. See dfp::Fact::elements.
std::optional<Dims> known_elements(const Node& node);

}  // namespace mxflow::passes
