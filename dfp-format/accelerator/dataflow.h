// Partitions seen as the accelerator sees them: layers with their work and memory, and the feature maps between them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "dfp-format/accelerator/wire.h"
#include "dfp-format/graph/program.h"

namespace mxflow::mxa {

struct FeatureMap {
  size_t model = 0;
  const ir::Value* value = nullptr;
  WirePort port;
  // Indices of layers. The host is -1 as a writer, and one past the last layer as a reader.
  int64_t writer = -1;
  int64_t last_reader = -1;
};

struct Layer {
  std::string name;
  size_t partition = 0;
  const ir::Node* node = nullptr;  // In the partition's body.
  std::vector<size_t> inputs;      // Indices of feature maps.
  std::vector<size_t> outputs;

  double macs = 0;
  // What one core would do for a frame. The MAC steps are for 8-bit weights, and count padded channels and filters.
  double mac_steps = 0;
  double alu_steps = 0;
  double elements = 0;  // Of its largest feature map, with whole groups.
  bool has_function = false;
  double wait = 0;           // The share of a frame that must arrive before it can begin.
  bool accumulates = false;  // It works as rows arrive, but gives nothing before the last.

  int64_t weight_count = 0;
  int64_t parameter_bytes = 0;  // Of scales, biases and other constants.
  int64_t buffer_bytes = 0;

  int64_t weight_bytes(int bits) const { return (weight_count * bits + 7) / 8 + parameter_bytes; }
};

// The layers of all partitions, one after another. That is their order along the chain of chips.
struct Dataflow {
  // It points into the partitions. The weights may be quantised or not. Throws if the accelerator cannot run a node.
  explicit Dataflow(std::span<const dfp::Partition> partitions);

  std::vector<Layer> layers;
  std::vector<FeatureMap> maps;
};

// The placements of all partitions, in the order of Dataflow::layers.
std::vector<dfp::Placement> placements_of(std::span<const dfp::Partition> partitions);

}  // namespace mxflow::mxa
