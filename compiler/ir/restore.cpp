// Turning a DFP's model into IR again.
#include "compiler/ir/restore.h"

#include <llvm/ADT/DenseSet.h>

#include "compiler/ir/builder.h"
#include "dfp-format/core/ops/control.h"

namespace mxflow::ir {
namespace {

class Restorer {
 public:
  Restorer(const dfp::Model& model, llvm::ArrayRef<int64_t> ones, Graph& graph)
      : model_(model), ones_(ones.begin(), ones.end()), graph_(graph), values_(model.values.size()) {}

  void run() { restore(model_.body, graph_.body()); }

 private:
  dfp::TensorType type_of(dfp::ValueId id) const {
    dfp::TensorType type = model_.values[id].fact.type;
    for (int64_t axis = 0; type.has_rank() && axis < type.rank(); ++axis) {
      if (type.dim(axis).is_symbol() && ones_.contains(type.dim(axis).symbol_id())) (*type.shape)[axis] = 1;
    }
    return type;
  }

  Value* value(dfp::ValueId id) {
    if (id == dfp::kNoValue) return nullptr;
    if (values_[id] == nullptr) values_[id] = graph_.add_constant(model_.values[id].load());
    return values_[id];
  }

  void restore(const dfp::Region& from, Region& to) {
    for (const dfp::ValueId id : from.arguments) values_[id] = to.add_argument(type_of(id));
    for (const dfp::Node& node : from.nodes) restore(node, to);
    for (const dfp::ValueId id : from.results) to.add_result(value(id));
  }

  void restore(const dfp::Node& node, Region& to) {
    if (node.op.as<dfp::Fused>()) {
      const dfp::Region& group = node.regions[0];
      for (const dfp::Node& member : group.nodes) restore(member, to);
      for (size_t index = 0; index < node.outputs.size(); ++index) {
        values_[node.outputs[index]] = value(group.results[index]);
      }
      return;
    }
    Values inputs;
    for (const dfp::ValueId id : node.inputs) inputs.push_back(value(id));
    std::vector<std::unique_ptr<Region>> regions;
    for (const dfp::Region& region : node.regions) {
      restore(region, *regions.emplace_back(std::make_unique<Region>()));
    }
    Node* restored =
        with_context([&] { return dfp::describe_node(node.op, node.origins); },
                     [&] { return Builder(graph_, to, node.origins).node(node.op, inputs, std::move(regions)); });
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      values_[node.outputs[index]] = restored->output(index);
      restored->output(index)->fact.type = type_of(node.outputs[index]);
    }
    restored->refine_types();
  }

  const dfp::Model& model_;
  llvm::DenseSet<int64_t> ones_;
  Graph& graph_;
  std::vector<Value*> values_;
};

}  // namespace

std::unique_ptr<Graph> restore(const dfp::Model& model, llvm::ArrayRef<int64_t> ones) {
  auto graph = std::make_unique<Graph>();
  graph->name = model.name;
  graph->symbols = model.symbols;
  graph->input_names = model.input_names;
  graph->output_names = model.output_names;
  Restorer(model, ones, *graph).run();
  return graph;
}

}  // namespace mxflow::ir
