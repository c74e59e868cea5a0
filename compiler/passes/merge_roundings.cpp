// Makes one `snap` of a `quantize` and the `dequantize` that alone reads it, so that both can be a step of an epilogue.
// If the rounding is optional, both go.
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"

namespace mxflow::passes {
namespace {

// A sum joins the epilogue of one operand. The other one goes through memory, where bytes are the smaller.
bool waits_in_memory(const Node& dequantize) {
  const Node* sum = dequantize.output()->only_user();
  const auto* binary = sum != nullptr ? sum->as<dfp::Binary>() : nullptr;
  if (binary == nullptr || binary->function != dfp::BinaryFunction::kAdd || sum->input(1) != dequantize.output()) {
    return false;
  }
  const auto* other = made_by<dfp::Unary>(sum->input(0));
  return other != nullptr && other->function == dfp::UnaryFunction::kSnap;
}

void merge(Graph& graph, const Value* value) {
  Node* node = dequantizer_of(value);
  const Node* quantize = node != nullptr ? node->input(0)->producer() : nullptr;
  if (quantize == nullptr || !quantize->as<dfp::Quantize>() || next_in_chain(*quantize) != node) return;
  const std::optional<Levels> levels = levels_of(*node);
  if (!levels || levels != levels_of(*quantize)) return;
  if (quantize->as<dfp::Quantize>()->is_optional) return replace(*node, quantize->input(0));
  if (waits_in_memory(*node)) return;
  Value* snapped =
      Builder(graph, *node).add(dfp::snap_like(levels->type, levels->scale, levels->zero_point), {quantize->input(0)});
  snapped->producer()->absorb_origins(*quantize);
  replace(*node, snapped);
}

}  // namespace

void merge_roundings(Graph& graph) {
  ir::walk(graph.body(), [&](Node& node) {
    for (size_t index = 0; index < node.input_count(); ++index) {
      if (node.input(index) != nullptr && node.input(index)->producer() != nullptr &&
          node.input(index)->producer()->parent() == node.parent()) {
        merge(graph, node.input(index));
      }
    }
  });
}

}  // namespace mxflow::passes
