// Turning the IR into the model that a DFP stores.
#include "compiler/emitter/emitter.h"

#include <llvm/ADT/DenseMap.h>

namespace mxflow::emitter {
namespace {

// Numbers values in the order in which they are first met, so that the same graph gives the same bytes.
class Emitter {
 public:
  explicit Emitter(dfp::Model& model) : model_(model) {}

  dfp::Region emit(const ir::Region& region) {
    dfp::Region result;
    result.arguments = ids(region.arguments());
    for (const ir::Node& node : region.nodes()) {
      dfp::Node emitted{.op = node.op(), .inputs = ids(node.inputs()), .origins = node.origins};
      for (const auto& inner : node.regions()) emitted.regions.push_back(emit(*inner));
      emitted.outputs = ids(node.outputs());
      result.nodes.push_back(std::move(emitted));
    }
    result.results = ids(region.results());
    return result;
  }

 private:
  std::vector<dfp::ValueId> ids(const ir::Values& values) {
    std::vector<dfp::ValueId> result;
    for (const ir::Value* value : values) result.push_back(value != nullptr ? id(*value) : dfp::kNoValue);
    return result;
  }

  dfp::ValueId id(const ir::Value& value) {
    const auto [entry, is_new] = ids_.try_emplace(&value, model_.values.size());
    if (is_new) model_.values.push_back({.fact = {value.type(), value.fact.value}});
    return entry->second;
  }

  dfp::Model& model_;
  llvm::DenseMap<const ir::Value*, dfp::ValueId> ids_;
};

}  // namespace

dfp::Model emit(const ir::Graph& graph) {
  dfp::Model model{.name = graph.name,
                   .symbols = graph.symbols,
                   .input_names = graph.input_names,
                   .output_names = graph.output_names};
  model.body = Emitter(model).emit(graph.body());
  return model;
}

}  // namespace mxflow::emitter
