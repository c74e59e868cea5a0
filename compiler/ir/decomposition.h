// The attention operators in terms of simpler ones. The importer needs that where a model wants the scores.
#pragma once

#include <array>

#include "dfp-format/core/ops/attention.h"
#include "dfp-format/graph/graph.h"

namespace mxflow::ir {

// Puts a node with one result into the graph.
using AddNode = std::function<Value*(dfp::Op, const Values&)>;

struct SpeltAttention {
  // The scores [batch, heads, queries, keys]: scaled, capped, masked, and as weights.
  std::array<Value*, 4> stages{};
  Value* result = nullptr;
};

// `softmax`, if it is given, takes the place of the plain one. The operands may lack their last ones.
SpeltAttention spell_out(const dfp::Attention& op, Values operands, Graph& graph, const AddNode& add,
                         const std::function<Value*(Value*)>& softmax = {});

// As a second definition, which the reference kernels are tested against. It replaces each `attention` and `rotary`,
// and each `append_steps` that is a plain concatenation.
void decompose_attention(Graph& graph);

}  // namespace mxflow::ir
