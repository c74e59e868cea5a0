// Following an axis of a graph's first input to its results. It reads the graph as it was imported, before passes turn
// transposes into reshapes and group nodes.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "dfp-format/graph/graph.h"
#include "mxflow/spatial_axis.h"

namespace mxflow::ir {

// Along `axis`, element i of a value depends on `field` positions of the input, from i * stride on, less any padding.
struct Reach {
  int64_t axis = 0;
  int64_t field = 1;
  int64_t stride = 1;
  const Node* padded_by = nullptr;
  const Node* obstacle = nullptr;  // The first node that this cannot describe. Then the three numbers mean nothing.
};

struct AxisTrace {
  int64_t input_axis = 0;
  bool meets_window = false;
  int64_t greatest_stride = 1;
  llvm::DenseMap<const Value*, Reach> reaches;  // Of the values that depend on the input.
};

// One for each axis of the input, or none if the graph has no window.
std::vector<AxisTrace> trace_axes(const Graph& graph);

// The axes of size 1 that a reshape drops and adds, if it does no more. Exporters write that in place of a transpose.
struct UnitAxes {
  Ints dropped;
  Ints added;
};
std::optional<UnitAxes> moved_unit_axes(const Node& node);

std::vector<SpatialAxis> spatial_axes(const Graph& graph);

}  // namespace mxflow::ir
