// What a model's nodes and weights cost.
#include "dfp-format/core/costs.h"

#include "dfp-format/core/ops/control.h"

namespace mxflow::dfp {

std::optional<double> flops_of(const Model& model, const Node& node) {
  if (!node.regions.empty()) return node.op.as<Fused>() ? flops_of(model, node.regions[0]) : std::nullopt;
  std::vector<const Fact*> inputs;
  for (const ValueId id : node.inputs) {
    inputs.push_back(id != kNoValue ? &model.values[id].fact : nullptr);
    if (inputs.back() != nullptr && !inputs.back()->type.is_static()) return std::nullopt;
  }
  Types results;
  for (const ValueId id : node.outputs) {
    if (!results.emplace_back(model.values[id].fact.type).is_static()) return std::nullopt;
  }
  return node.op.cost({inputs}, results).flops;
}

std::optional<double> flops_of(const Model& model, const Region& region) {
  double total = 0;
  for (const Node& node : region.nodes) {
    const std::optional<double> flops = flops_of(model, node);
    if (!flops) return std::nullopt;
    total += *flops;
  }
  return total;
}

uint64_t weight_bytes_of(const Model& model) {
  uint64_t bytes = 0;
  for (const Value& value : model.values) bytes += value.is_constant() ? value.fact.type.byte_size() : 0;
  return bytes;
}

}  // namespace mxflow::dfp
