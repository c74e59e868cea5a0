// The values at a model's ports that are not plain tensors, which a DFP has only plain tensors for. The section "Other
// values at the ports" of docs/onnx.md gives their parts.
#pragma once

#include "compiler/importer/item.h"

namespace mxflow::importer {

// What wraps a port's tensors, and what they hold.
struct PortForm {
  bool is_sequence = false;
  bool is_optional = false;
  ElementKind kind;
  std::optional<ElementKind> keys;  // Of a map, whose values are of `kind`.

  bool is_plain() const { return !is_sequence && !is_optional && !keys && kind.is_plain(); }
};

// Adds the graph's inputs for one of the model's. `type` is that of its tensor, or of each of its tensors.
Item add_input(ir::Graph& graph, const std::string& name, const dfp::TensorType& type, const PortForm& form);

// Adds the graph's outputs for one of the model's.
void add_output(ir::Graph& graph, const std::string& name, const Item& item);

}  // namespace mxflow::importer
