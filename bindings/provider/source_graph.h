// One of ONNX Runtime's graphs, as ONNX's messages and the edges between them.
#pragma once

#include <onnx/onnx_pb.h>

#include <optional>
#include <span>
#include <unordered_map>

#include "bindings/provider/host.h"
#include "bindings/provider/model_inputs.h"

namespace mxflow::provider {

// The initializers that are compiled in.
enum class Frozen { kConstants, kDefaultsToo };

struct SourceValue {
  const OrtValueInfo* handle;
  std::string name;
  int32_t data_type = 0;  // ONNX's number, or 0 for anything but a tensor.
  // As ONNX Runtime has it. An empty shape counts as none: exporters write it where they know none, and nothing checks
  // it.
  std::optional<dfp::Dims> declared;
  bool is_checked = false;  // Whether ONNX Runtime refuses a tensor of another shape, as it does for a model's input.
  bool is_constant = false;
  bool has_default = false;  // An initializer that a run may override.
  bool is_outer = false;
  bool is_output = false;
  std::optional<size_t> producer;
  std::vector<size_t> readers;

  bool is_frozen(Frozen frozen) const { return is_constant || (has_default && frozen == Frozen::kDefaultsToo); }
  // Its element type, if it is a tensor of whole bytes that can pass between ONNX Runtime and a partition.
  std::optional<ElementType> port_type() const;
  // The objection to a node that would need such a port for it.
  std::string why_no_port() const;
};

struct SourceNode {
  const OrtNode* handle;
  onnx::NodeProto proto;
  std::vector<size_t> inputs;  // With what its subgraphs read, and without those that are absent.
  std::vector<size_t> outputs;
  std::string objection;  // Why the importer need not be asked. `proto` may then lack attributes.
};

// A model whose weights stay where ONNX Runtime has them.
struct Excerpt {
  onnx::ModelProto model;
  std::map<std::string, std::span<const std::byte>> weights;  // Its external data.

  uint64_t weight_bytes() const;
};

// It lasts no longer than the graph that it is made from.
class SourceGraph {
 public:
  SourceGraph(const Host& host, const OrtGraph* graph);

  // The model without its graph.
  const onnx::ModelProto& header() const { return header_; }
  // Whether it is a branch or a loop's body.
  bool is_nested() const { return is_nested_; }
  // The operator of the node that holds it, if there is one and ONNX Runtime tells.
  std::string parent_operator() const;
  // Takes the sizes of the outer values that are among these inputs for sure.
  void trust(const InputShapes& inputs);
  // Each after those that it reads from.
  const std::vector<SourceNode>& nodes() const { return nodes_; }
  const std::vector<SourceValue>& values() const { return values_; }

  // Those nodes and the initializers that they read, with no ports.
  Excerpt excerpt(std::span<const size_t> nodes, Frozen frozen) const;
  // Of a constant, or a value with a default.
  const OrtValue* initializer(const SourceValue& value) const;

 private:
  size_t index_of(const OrtValueInfo* handle);
  void add_node(const OrtNode* handle);
  std::string objection_to(SourceNode& node) const;

  Host host_;
  const OrtGraph* graph_;
  onnx::ModelProto header_;
  bool is_nested_ = false;
  std::vector<SourceNode> nodes_;
  std::vector<SourceValue> values_;
  std::unordered_map<std::string, size_t> indices_;
};

}  // namespace mxflow::provider
