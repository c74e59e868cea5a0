// Erases the nodes that no result depends on.
#include "compiler/passes/passes.h"
#include "dfp-format/core/ops/control.h"

namespace mxflow::passes {
namespace {

// Going backward, a node's users are gone before it is looked at, also those inside a dead node's regions.
void sweep(ir::Region& region) {
  for (ir::Node* next = region.nodes().empty() ? nullptr : &region.nodes().back(); next != nullptr;) {
    ir::Node& node = *std::exchange(next, next->previous());
    if (node.is_used() || node.as<dfp::Fail>()) {
      for (const auto& inner : node.regions()) sweep(*inner);
    } else {
      region.erase(&node);
    }
  }
}

}  // namespace

void eliminate_dead_code(ir::Graph& graph) { sweep(graph.body()); }

}  // namespace mxflow::passes
