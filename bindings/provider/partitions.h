// Grouping the nodes that mxflow takes into as few partitions as the others allow.
#pragma once

#include "bindings/provider/survey.h"

namespace mxflow::provider {

// No path leaves it and comes back.
struct Partition {
  std::vector<size_t> nodes;
  std::vector<size_t> inputs;  // Without the constants.
  std::vector<size_t> outputs;
};

// Each has a heavy node, or at least `min_nodes`. Nodes that end up in none get an objection in the survey.
std::vector<Partition> find_partitions(const SourceGraph& graph, Survey& survey, size_t min_nodes);

}  // namespace mxflow::provider
