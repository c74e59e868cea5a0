// The one place that decides which nodes are worth running as one kernel. A device takes such a group or declines it.
#pragma once

#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// Wraps each group in a `fused` node. Those that exist stay as they are.
void fuse_epilogues(Graph& graph);

// Puts the nodes of every group in its place, so that a pass can rewrite them. They stay the same objects.
void dissolve_groups(Graph& graph);

// The first node of a group, or else the node itself.
const Node& head_of(const Node& node);
inline Node& head_of(Node& node) { return const_cast<Node&>(head_of(std::as_const(node))); }

// The `fused` node that holds this one, if any.
Node* group_of(const Node& node);

}  // namespace mxflow::ir
