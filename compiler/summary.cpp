// Counting what a compiled model holds and costs.
#include "compiler/summary.h"

#include "dfp-format/core/costs.h"
#include "dfp-format/core/ops/control.h"
#include "runtime/devices/passes/wide_weights.h"
#include "runtime/engine/run/ports.h"

namespace mxflow {
namespace {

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
  dfp::Model loaded = model;
  runtime::widen_weights(loaded);
  return {.info = runtime::describe_ports(model),
          .kernels = kernels_in(loaded.body),
          .weight_bytes = dfp::weight_bytes_of(model),
          .flops = dfp::flops_of(loaded, loaded.body)};
}

}  // namespace mxflow
