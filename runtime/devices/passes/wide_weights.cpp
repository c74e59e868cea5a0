// Widening a model's narrow weights once.
#include "runtime/devices/passes/wide_weights.h"

#include <algorithm>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/quantization.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::runtime {
namespace {

// A longer chain of computed constants stays in the graph, since reading one takes a level of the stack for each.
constexpr int kLongestChain = 8;

// `depths` counts the nodes that each constant is computed by.
bool widen(dfp::Model& model, const dfp::Node& node, std::vector<int>& depths) {
  const bool widens = node.op.as<dfp::Cast>() || node.op.as<dfp::Dequantize>();
  const bool moves = node.op.signature().is_view || node.op.as<dfp::Transpose>();
  if (!widens && !(moves && depths[node.inputs[0]] > 0)) return false;
  const dfp::TensorType& type = model.values[node.outputs[0]].fact.type;
  if (type.element != ElementType::kFloat32 || !type.is_static()) return false;
  std::vector<dfp::Value> operands;
  int depth = 0;
  for (const dfp::ValueId id : node.inputs) {
    if (id == dfp::kNoValue) continue;  // Only the last can be.
    if (!model.values[id].is_constant() || depths[id] == kLongestChain) return false;
    operands.push_back(model.values[id]);
    depth = std::max(depth, depths[id]);
  }
  depths[node.outputs[0]] = depth + 1;
  model.values[node.outputs[0]] = computed_constant(type, node.op, std::move(operands));
  return true;
}

void widen_in(dfp::Model& model, dfp::Region& region, std::vector<int>& depths) {
  std::vector<dfp::Node> kept;
  for (dfp::Node& node : region.nodes) {
    for (dfp::Region& inner : node.regions) widen_in(model, inner, depths);
    if (!widen(model, node, depths)) kept.push_back(std::move(node));
  }
  region.nodes = std::move(kept);
}

}  // namespace

dfp::Value computed_constant(dfp::TensorType type, dfp::Op op, std::vector<dfp::Value> operands) {
  auto read = [type, op = std::move(op), operands = std::move(operands)] {
    std::vector<dfp::TensorPtr> tensors;
    tensors.reserve(operands.size());
    for (const dfp::Value& operand : operands) tensors.push_back(operand.load());
    dfp::TensorPtr result = reference::evaluate(op, tensors)[0];
    if (dfp::TensorType::of(*result) != type) {
      invalid("a weight is {}, where the program states {}", to_string(dfp::TensorType::of(*result)), to_string(type));
    }
    return result;
  };
  return {.fact = {std::move(type)}, .read = std::move(read)};
}

void widen_weights(dfp::Model& model) {
  std::vector<int> depths(model.values.size());
  widen_in(model, model.body, depths);
}

}  // namespace mxflow::runtime
