// Choosing the parts of a graph that the accelerator takes.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/graph/graph.h"

namespace mxflow::mapper {

// The ports on the host's link, which all of a program's partitions share.
struct FreePorts {
  size_t inputs = mxa::kChip.ports;
  size_t outputs = mxa::kChip.ports;
};

struct Part {
  std::vector<ir::Node*> nodes;
  ir::Values inputs;  // Without constants.
  ir::Values outputs;
  double macs = 0;
};

struct Parts {
  std::vector<Part> parts;  // In running order.
  // For every other node of the body, why it stays on the CPU.
  llvm::DenseMap<const ir::Node*, std::string> reasons;
};

// Reorders the body so that each part's nodes follow one another, and takes the parts' ports from `ports`.
Parts choose_parts(ir::Graph& graph, FreePorts& ports);

}  // namespace mxflow::mapper
