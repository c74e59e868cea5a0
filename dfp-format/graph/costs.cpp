// What a graph's nodes and weights cost.
#include "dfp-format/graph/costs.h"

#include <algorithm>

#include "dfp-format/core/ops/control.h"

namespace mxflow::ir {

std::optional<double> flops_of(const Node& node) {
  if (!node.regions().empty()) return node.as<dfp::Fused>() ? flops_of(*node.regions()[0]) : std::nullopt;
  const auto is_open = [](const Value* value) { return value != nullptr && !value->type().is_static(); };
  if (std::ranges::any_of(node.inputs(), is_open) || std::ranges::any_of(node.outputs(), is_open)) return std::nullopt;
  return node.op().cost({node.input_facts()}, types_of(node.outputs())).flops;
}

std::optional<double> flops_of(const Region& region) {
  double total = 0;
  for (const Node& node : region.nodes()) {
    const std::optional<double> flops = flops_of(node);
    if (!flops) return std::nullopt;
    total += *flops;
  }
  return total;
}

uint64_t weight_bytes_of(const Graph& graph) {
  uint64_t bytes = 0;
  for (const Value* constant : graph.constants()) bytes += constant->is_used() ? constant->type().byte_size() : 0;
  return bytes;
}

}  // namespace mxflow::ir
