// A model as a DFP holds it: the form in which the compiler hands it to the runtime.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "dfp-format/core/op.h"
#include "mxflow/metadata.h"
#include "mxflow/preprocessing.h"
#include "mxflow/spatial_axis.h"

namespace mxflow::dfp {

// An index into Model::values.
using ValueId = uint32_t;
// An optional operand that is absent.
inline constexpr ValueId kNoValue = static_cast<ValueId>(-1);

// An ONNX node that a node came from.
struct Origin {
  std::string op_type;
  std::string name;

  bool operator==(const Origin&) const = default;
};

// Names an ONNX node for a message: "Conv node 'stem'".
std::string describe_origin(const Origin& origin);
// Names a node by its first origin, or as "conv" if it has none.
std::string describe_node(const Op& op, std::span<const Origin> origins);

// The ONNX operators among the origins, each once, as in "Conv+Relu". The operator's own name if there are none.
std::string describe_operators(const Op& op, std::span<const Origin> origins);

struct Value {
  // `fact.value` holds a constant that is in memory.
  Fact fact;
  // Reads and verifies a constant that is still in its file, anew on each call.
  std::function<TensorPtr()> read;

  bool is_constant() const { return fact.value || read; }
  TensorPtr load() const { return fact.value ? fact.value : read(); }
};

struct Node;

// Nodes in the order in which they run. They may use any value of an enclosing region that is defined before them.
struct Region {
  std::vector<ValueId> arguments;
  std::vector<Node> nodes;
  std::vector<ValueId> results;
};

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Region> regions;
  std::vector<Origin> origins;
};

struct DeclaredDimension {
  int64_t size = -1;  // Negative if it is open.
  std::string name;
};
// What the ONNX model says of an output's shape, or nothing. It is often stale, so it only describes the port.
using DeclaredShape = std::vector<DeclaredDimension>;

// Every value is a constant, or is defined once: as a region's argument or as a node's output.
struct Model {
  std::string name;
  std::vector<std::string> symbols;  // The name of each Dim::symbol, for people. It may be empty or repeat.
  std::vector<Value> values;
  Region body;                            // Its arguments and results are the model's ports.
  std::vector<std::string> input_names;   // One for each of the body's arguments.
  std::vector<std::string> output_names;  // One for each of the body's results.
  Metadata metadata;
  std::vector<SpatialAxis> spatial_axes;
  std::optional<Preprocessing> preprocessing;
  std::vector<DeclaredShape> declared_outputs;  // None, or one for each of the body's results.

  // For a model that was made from `source`, and has its ports.
  void describe_like(const Model& source);
};

}  // namespace mxflow::dfp
