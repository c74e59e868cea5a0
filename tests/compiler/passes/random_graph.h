// Random valid graphs, weighted toward what optimisers get wrong.
#pragma once

#include <memory>

#include "tests/support/harness.h"

namespace mxflow::test {

struct RandomGraph {
  std::unique_ptr<ir::Graph> graph;
  Tensors inputs;        // The graph runs on these.
  Tensors outputs;       // For those.
  Tensors other_inputs;  // These differ in their open sizes, and the graph may refuse them.
};

// The same seed gives the same graph.
RandomGraph random_graph(uint32_t seed);

}  // namespace mxflow::test
