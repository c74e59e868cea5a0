// Counting what a compiled model holds and costs.
#include "compiler/summary.h"

#include "dfp-format/ops/control.h"
#include "runtime/ports.h"

namespace mxflow {
namespace {

std::optional<double> flops_of(const dfp::Model& model, const dfp::Region& region);

std::optional<double> flops_of(const dfp::Model& model, const dfp::Node& node) {
  if (!node.regions.empty()) return node.op.as<dfp::Fused>() ? flops_of(model, node.regions[0]) : std::nullopt;
  std::vector<const dfp::Fact*> inputs;
  for (const dfp::ValueId id : node.inputs) {
    inputs.push_back(id != dfp::kNoValue ? &model.values[id].fact : nullptr);
    if (inputs.back() != nullptr && !inputs.back()->type.is_static()) return std::nullopt;
  }
  dfp::Types results;
  for (const dfp::ValueId id : node.outputs) {
    if (!results.emplace_back(model.values[id].fact.type).is_static()) return std::nullopt;
  }
  return node.op.cost({inputs}, results).flops;
}

std::optional<double> flops_of(const dfp::Model& model, const dfp::Region& region) {
  double total = 0;
  for (const dfp::Node& node : region.nodes) {
    const std::optional<double> flops = flops_of(model, node);
    if (!flops) return std::nullopt;
    total += *flops;
  }
  return total;
}

size_t kernels_in(const dfp::Region& region) {
  size_t count = 0;
  for (const dfp::Node& node : region.nodes) {
    if (node.regions.empty() || node.op.as<dfp::Fused>()) {
      count += node.op.signature().is_view || node.op.as<dfp::Fail>() ? 0 : 1;
    } else {
      for (const dfp::Region& inner : node.regions) count += kernels_in(inner);
    }
  }
  return count;
}

}  // namespace

ModelSummary summarize(const dfp::Model& model) {
  ModelSummary summary{.info = runtime::describe_ports(model), .flops = flops_of(model, model.body)};
  summary.kernels = kernels_in(model.body);
  for (const dfp::Value& value : model.values) {
    if (value.is_constant()) summary.weight_bytes += value.fact.type.byte_size();
  }
  return summary;
}

}  // namespace mxflow
