// All that a DFP holds: its models, and their mapping onto the accelerator.
#pragma once

#include <optional>

#include "dfp-format/graph/graph.h"

namespace mxflow::cache {
class Cache;
}

namespace mxflow::dfp {

// What one layer of a partition is given.
struct Placement {
  int chip = 0;
  int weight_bits = 0;  // 0 for a layer without weights.
  int mac_cores = 0;
  int alu_cores = 0;
};

// A graph that the accelerator runs. Each node of its body but `dequantize` is a layer.
struct Partition {
  size_t model = 0;  // The one that it is part of.
  ir::Graph graph;
  std::vector<Placement> placements;  // One for each layer.
};

// What is left of a model for the CPU. Its `offload` nodes name partitions.
struct Host {
  std::optional<ir::Graph> graph;  // Absent if the model could not be mapped.
  // Why each node of the body stays on the CPU. Without a graph there is one, for the whole model.
  std::vector<std::string> reasons;
};

struct Mapping {
  int chips = 0;
  std::vector<Partition> partitions;
  std::vector<Host> hosts;  // One for each model. A device image has none.
};

// The bytes that a program was read from.
struct Stored {
  uint64_t size = 0;
  // Equal only for equal programs. Empty if it cannot be told.
  std::function<std::string(cache::Cache&)> identity;
};

struct Program {
  std::vector<ir::Graph> models;   // Empty in a program for the accelerator alone.
  std::optional<Mapping> mapping;  // Absent in a program for the CPU alone.
  Stored stored;                   // Whoever changes a program that was read must clear it.

  size_t model_count() const { return mapping ? mapping->hosts.size() : models.size(); }
  // The model as it was compiled or, if the program lacks that, its part for the CPU.
  const ir::Graph& model(size_t index) const { return models.empty() ? *mapping->hosts[index].graph : models[index]; }
  bool is_mapped(size_t index) const { return mapping && mapping->hosts[index].graph; }
};

// Verifies each graph, and throws unless they agree with each other and with the mapping.
void verify(const Program& program);
void verify_partitions(const Mapping& mapping);

}  // namespace mxflow::dfp
