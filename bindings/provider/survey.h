// Asking the importer about each node of a graph, in one pass.
#pragma once

#include "bindings/provider/source_graph.h"

namespace mxflow::provider {

struct Survey {
  // By node. Why it is left to ONNX Runtime, or nothing.
  std::vector<std::string> objections;
  // By node. Whether it is a product or the like that is large, or may be.
  std::vector<bool> is_heavy;
  // By value: what holds in every run. The sizes that a model declares for inner values are often stale, so these come
  // from the operators' rules.
  std::vector<std::optional<dfp::Dims>> shapes;
};

Survey survey_of(const SourceGraph& graph);

}  // namespace mxflow::provider
