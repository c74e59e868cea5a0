// Widens narrow weights once, when a model is loaded, and not in every frame.
#include <algorithm>
#include <unordered_map>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/quantization.h"
#include "runtime/devices/passes/computed_constant.h"
#include "runtime/devices/passes/passes.h"

namespace mxflow::runtime {

void widen_weights(ir::Graph& graph) {
  // A longer chain of computed constants stays in the graph, since reading one takes a level of the stack for each.
  constexpr int kLongestChain = 8;
  std::unordered_map<const ir::Value*, int> depths;  // How many nodes each constant is computed by.
  ir::walk(graph.body(), [&](ir::Node& node) {
    const bool widens = node.as<dfp::Cast>() || node.as<dfp::Dequantize>();
    const bool follows = node.op().signature().is_view || node.as<dfp::Transpose>() || node.as<dfp::Binary>();
    if (!widens && !(follows && depths.contains(node.input(0)))) return;
    const dfp::TensorType& type = node.output()->type();
    // Each further reader would hold a copy.
    if (node.as<dfp::Binary>() && (type != node.input(0)->type() || node.input(0)->only_user() == nullptr)) return;
    if (type.element != ElementType::kFloat32 || !type.is_static()) return;
    int depth = 0;
    for (const ir::Value* input : node.inputs()) {
      if (input != nullptr && !input->is_constant()) return;
      if (const auto found = depths.find(input); found != depths.end()) depth = std::max(depth, found->second);
    }
    if (depth == kLongestChain) return;
    ir::Value* wide = add_computed_constant(graph, type, node.op(), node.inputs());
    depths[wide] = depth + 1;
    node.output()->replace_uses_with(wide);
    node.parent()->erase(&node);
  });
}

}  // namespace mxflow::runtime
