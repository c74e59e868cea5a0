// Following open sizes through reshapes, and writing the constant target of a reshape that has some.
#pragma once

#include "compiler/passes/rewriting.h"

namespace mxflow::passes {

// The shape with a label for each unknown size. A label is a symbol that belongs to no graph, so `same` can recognise
// the size wherever a rule copies it. It must not be stored in a type. Needs a rank.
Dims labelled(const TensorType& type);

// The shape of the node's first result, in terms of `operand`, which is the labelled shape of its first operand.
std::optional<Dims> labelled_result(const Node& node, const Dims& operand);

// Those sizes in a view's `result` that are never 0, because it would fail then: the ones beside a -1.
Dims nonzero_sizes(const Node& view, const Dims& result);

// The target with which a reshape, without `allow_zero`, surely takes shape `from` to shape `to`. The two must hold
// equally many elements. A -1 means nothing beside a size of 0, so it is used only beside numbers and `nonzero` sizes.
std::optional<Ints> reshape_target(const Dims& from, const Dims& to, const Dims& nonzero = {});

}  // namespace mxflow::passes
