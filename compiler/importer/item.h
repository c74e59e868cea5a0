// What a name in an ONNX graph stands for. The IR has only tensors, so sequences and optionals end in the importer.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compiler/importer/narrow_types.h"

namespace mxflow::importer {

class Sequence;

// A tensor or a sequence, either of which may be optional; or, with neither, an input that is left out.
struct Item {
  ir::Value* tensor = nullptr;
  std::shared_ptr<const Sequence> sequence;
  // Of an optional: a bool scalar. Where that is false, the tensor or sequence is a stand-in of the right element type.
  ir::Value* is_present = nullptr;
  std::optional<NarrowType> narrow;  // What the tensor holds the values of.

  bool exists() const { return tensor != nullptr || sequence != nullptr; }
};

using Items = std::vector<Item>;

// A graph that is a node's attribute.
struct Subgraph {
  size_t input_count = 0;
  // The shapes that its outputs declare, with 0 for an open size.
  std::vector<std::optional<dfp::Ints>> output_shapes;
  // Adds its nodes to a region, where they see the names around the node, and gives its outputs. It may be called
  // again.
  std::function<Items(ir::Region& region, std::span<const Item> inputs)> read;
};

}  // namespace mxflow::importer
