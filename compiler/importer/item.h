// What a name in an ONNX graph stands for. The IR has only tensors of numbers, so strings, sequences, maps and
// optionals end in the importer.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compiler/importer/data_type.h"

namespace mxflow::importer {

class Sequence;
struct Map;

// A tensor or a sequence, either of which may be optional; or a map; or, with none, an input that is left out.
struct Item {
  ir::Value* tensor = nullptr;
  std::shared_ptr<const Sequence> sequence;
  // Of an optional: a bool scalar. Where that is false, the tensor or sequence is a stand-in of the right element type.
  ir::Value* is_present = nullptr;
  std::optional<NarrowType> narrow;  // What the tensor or sequence holds the values of.
  ir::Value* text = nullptr;         // What it holds the spans of, as in dfp-format/core/ops/text.h.
  std::shared_ptr<const Map> map;

  bool exists() const { return tensor != nullptr || sequence != nullptr || map != nullptr; }
  // Of a tensor or a sequence.
  ElementKind kind() const;
  // Throws unless it is absent, or a tensor that is not optional. `role` names it in the message.
  void require_tensor(std::string_view role) const;
  // The same, and its elements must be of one of the IR's own types.
  ir::Value* plain_tensor(std::string_view role) const;
  // The tensor or sequence of `other`, as holding what this one holds.
  Item with_same_kind(Item other) const;
};

// The keys are a list. The values are a list too, or, for a sequence of maps with the same keys, a row for each map.
struct Map {
  Item keys;
  Item values;
  bool is_sequence = false;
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
