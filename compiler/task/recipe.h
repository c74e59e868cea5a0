// Settling all that a task leaves open, from the network and its metadata.
#pragma once

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/graph/graph.h"
#include "mxflow/task.h"

namespace mxflow::task {

// The network's input.
struct PictureLayout {
  ElementType element = ElementType::kFloat32;
  bool has_batch = true;
  bool channels_last = false;
  int64_t channels = 3;
  int64_t height = 0;
  int64_t width = 0;

  dfp::Ints shape() const;
};

struct Family;

struct Recipe {
  Task task;  // With nothing left out that its kind has, but perhaps the labels.
  PictureLayout input;

  const Family* family = nullptr;  // Of a detector.
  bool has_offsets = false;        // Its boxes are still offsets from the cells of a grid.
  std::optional<int64_t> classes;  // Absent for a detector that gives each box's class.

  bool needs_softmax = false;  // Of a classifier.
};

// Throws for settings that no model could take.
void check(const Task& task);

// The sizes that the network's input gets: a batch of 1, and for what else is open, those in its metadata.
PictureLayout input_of(const ir::Graph& network);

// For a network as it was imported, with those sizes.
Recipe settle(const Task& task, const ir::Graph& network);

// Whether the node only gives its operand another element type.
bool converts(const ir::Node& node);
bool is_function(const ir::Node* node, dfp::UnaryFunction function);

// The nodes that compute a value's elements, past those that only move or convert them.
std::vector<const ir::Node*> makers_of(const ir::Value* value);

// Empty if the model lacks it.
std::string property_of(const ir::Graph& network, const std::string& key);

}  // namespace mxflow::task
