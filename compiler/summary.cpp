// Counting what a compiled model holds and costs.
#include "compiler/summary.h"

#include "dfp-format/core/ops/control.h"
#include "dfp-format/graph/costs.h"
#include "runtime/devices/passes/passes.h"
#include "runtime/engine/plan/ports.h"

namespace mxflow {
namespace {

size_t kernels_in(const ir::Region& region) {
  size_t count = 0;
  for (const ir::Node& node : region.nodes()) {
    if (node.regions().empty() || node.as<dfp::Fused>()) {
      count += node.op().signature().is_view || node.as<dfp::Fail>() ? 0 : 1;
    } else {
      for (const auto& inner : node.regions()) count += kernels_in(*inner);
    }
  }
  return count;
}

}  // namespace

ModelSummary summarize(const ir::Graph& model) {
  ir::Graph loaded = model;
  runtime::widen_weights(loaded);
  return {.info = runtime::describe_ports(model),
          .kernels = kernels_in(loaded.body()),
          .weight_bytes = ir::weight_bytes_of(model),
          .flops = ir::flops_of(loaded.body())};
}

}  // namespace mxflow
