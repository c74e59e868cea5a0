// Turning the outer values that a region reads into arguments of its own.
#include "runtime/engine/plan/captures.h"

#include <unordered_map>

namespace mxflow::runtime {
namespace {

class Capturer {
 public:
  explicit Capturer(dfp::Model& model) : model_(model) {}

  void visit(dfp::Region& region) {
    for (const dfp::ValueId id : region.arguments) inner_[id] = id;
    for (dfp::Node& node : region.nodes) {
      for (dfp::ValueId& id : node.inputs) use(id);
      for (dfp::Region& inner : node.regions) visit(inner);
      for (const dfp::ValueId id : node.outputs) inner_[id] = id;
    }
    for (dfp::ValueId& id : region.results) use(id);
  }

  std::vector<dfp::ValueId> captures;
  std::vector<dfp::ValueId> arguments;

 private:
  void use(dfp::ValueId& id) {
    if (id == dfp::kNoValue || model_.values[id].is_constant()) return;
    const auto [entry, is_new] = inner_.try_emplace(id, model_.values.size());
    if (is_new) {
      captures.push_back(id);
      arguments.push_back(entry->second);
      model_.values.push_back({.fact = {model_.values[id].fact.type}});
    }
    id = entry->second;
  }

  dfp::Model& model_;
  std::unordered_map<dfp::ValueId, dfp::ValueId> inner_;  // What each value is called within the region.
};

}  // namespace

std::vector<dfp::ValueId> capture_outer_values(dfp::Model& model, dfp::Region& region) {
  Capturer capturer(model);
  capturer.visit(region);
  region.arguments.insert(region.arguments.end(), capturer.arguments.begin(), capturer.arguments.end());
  return std::move(capturer.captures);
}

}  // namespace mxflow::runtime
