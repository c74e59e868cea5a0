// Converting the initializers and nodes of an ONNX graph, with its subgraphs and the functions that it calls.
#pragma once

#include <llvm/ADT/StringMap.h>

#include "compiler/importer/model_reader.h"
#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// Adds the nodes of one graph or one call of a function to a region, and knows what their names stand for.
class GraphReader {
 public:
  // For the model's outermost graph.
  GraphReader(ModelReader& model, ir::Graph& graph);

  void define(const std::string& name, Item item);
  // Refuses a tensor of 4 bits.
  Item find(const std::string& name) const;

  // Those that are needed, and are not defined already.
  void read_initializers(const onnx::GraphProto& proto, const Needs& needs);
  // From now on, an initializer that one node reads is freed if that node's importer leaves it unused, as when it packs
  // weights anew. Only for the last reading of the outermost graph.
  void free_spent_initializers(const onnx::GraphProto& proto, const Needs& needs, llvm::ArrayRef<std::string> outputs);
  // Every operator must be in the operator table, or be a function. Outputs named in `cut` keep their definitions.
  void read_nodes(const Needs& needs, llvm::ArrayRef<std::string> cut = {});

 private:
  // The call of a function that the nodes belong to.
  struct Call {
    std::string prefix;  // For the names of its nodes.
    std::vector<Attribute> attributes;
  };

  GraphReader inner_reader(ir::Region& region) const;
  Items read_node(const onnx::NodeProto& node);
  void free_if_spent(const std::string& name, const Items& outputs);
  Items call_function(const onnx::NodeProto& node, const Function& function, const Items& inputs);
  std::vector<Attribute> read_attributes(const onnx::NodeProto& node) const;
  Attribute::Contents read_contents(const onnx::AttributeProto& proto, const onnx::NodeProto& node) const;
  Subgraph make_subgraph(const onnx::GraphProto& proto, const onnx::NodeProto& node) const;

  ModelReader* model_;
  ir::Graph* graph_;
  ir::Region* region_;
  std::optional<int64_t> opset_;
  const Call* call_ = nullptr;
  const GraphReader* outer_ = nullptr;  // Whose names a subgraph sees.
  llvm::StringMap<Item> items_;
  llvm::StringMap<const onnx::TensorProto*> read_once_;
};

}  // namespace mxflow::importer
