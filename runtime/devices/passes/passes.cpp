// The order of the passes that run when a model is loaded.
#include "runtime/devices/passes/passes.h"

#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/graph/fusion.h"
#include "dfp-format/graph/verifier.h"

namespace mxflow::runtime {
namespace {

bool has_any(const ir::Graph& graph, const std::function<bool(const ir::Node&)>& is_such) {
  bool found = false;
  ir::walk(graph.body(), [&](const ir::Node& node) { found = found || is_such(node); });
  return found;
}

}  // namespace

ir::Graph adapt_to_device(const ir::Graph& stored, const std::function<PrefersFloats(const ir::Graph&)>& choose) {
  ir::Graph graph = stored;
  ir::run_pass(widen_weights, graph);
  const PrefersFloats prefers_floats = choose(graph);
  const auto may_change = [&](const ir::Node& node) {
    return dfp::is_integer_product(node.op()) && prefers_floats(node);
  };
  if (!has_any(graph, may_change)) return graph;
  ir::run_pass([&](ir::Graph& target) { use_float_products(target, prefers_floats); }, graph);
  // The groups tell the next pass which conversions belong to integer products.
  ir::fuse_epilogues(graph);
  ir::run_pass(keep_floats, graph);
  ir::run_pass(ir::fuse_epilogues, graph);
  return graph;
}

}  // namespace mxflow::runtime
