// Which values of a graph become bytes.
#include "compiler/precision/activations.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::precision {
namespace {

using ir::Node;
using ir::Value;

bool is_sum(const Node& node) {
  return node.as<dfp::Binary>() && node.as<dfp::Binary>()->function == dfp::BinaryFunction::kAdd;
}

}  // namespace

ir::Values observable_values(const ir::Graph& graph) {
  ir::Values values = graph.body().arguments();
  for (const Node& node : graph.body().nodes()) llvm::append_range(values, node.outputs());
  return values;
}

bool can_take_bytes(const Node& layer) {
  const bool is_product = layer.as<dfp::Conv>() || (layer.as<dfp::MatMul>() && layer.input(1)->type().rank() == 2);
  return is_product && layer.parent()->parent() == nullptr && layer.input(0)->constant() == nullptr;
}

BytePlan::BytePlan(ir::Graph& graph, llvm::ArrayRef<Node*> layers)
    : graph_(graph), layers_(layers.begin(), layers.end()) {
  // What feeds one reader alone takes that one's range, and then needs no second conversion.
  for (Node& node : llvm::reverse(graph.body().nodes())) {
    if (layers_.contains(&node)) ranged_by_[node.input(0)] = node.input(0);
    if (node.input(0) != nullptr && node.input(0)->only_user() == nullptr) shares_input_.insert(&node);
    if (!passes_bytes(node)) continue;
    for (Value* input : node.as<dfp::Concat>() ? node.inputs() : ir::Values{node.input(0)}) {
      const bool is_private = input->only_user() != nullptr;
      Value* owner = is_private ? ranged_by_.lookup(node.output()) : input;
      if (input->constant() == nullptr) ranged_by_[input] = owner;
    }
  }
  for (Node& node : graph.body().nodes()) {
    if (node.as<dfp::Concat>() || !passes_bytes(node) || ranged_by_.count(node.input(0)) == 0) continue;
    for (Value* output : node.outputs()) {
      if (ranged_by_.count(output) > 0) ranged_by_[output] = ranged_by_.lookup(node.input(0));
    }
  }
}

// A part of a tensor may have quite another range than the rest, which others read.
bool BytePlan::passes_bytes(const Node& node) const {
  const bool takes_part = node.as<dfp::Slice>() || node.as<dfp::Gather>();
  if (node.output_count() != 1 || (takes_part && shares_input_.contains(&node))) return false;
  return (passes::selects_elements(node) || node.as<dfp::Concat>()) &&
         llvm::any_of(node.outputs(), [&](Value* output) { return ranged_by_.count(output) > 0; });
}

// Whether one of the layers could write it as bytes.
bool BytePlan::ends_an_epilogue(const Value* value) const {
  constexpr size_t kMostSteps = 8;
  llvm::SmallVector<const Node*, kMostSteps> nodes{value->producer()};
  for (size_t index = 0; index < std::min(nodes.size(), kMostSteps); ++index) {
    const Node* node = nodes[index];
    if (layers_.contains(node)) return true;
    if (node == nullptr || !(node->as<dfp::Unary>() || node->as<dfp::Binary>())) continue;
    for (const Value* input : node->inputs()) {
      if (input->only_user() != nullptr) nodes.push_back(input->producer());
    }
  }
  return false;
}

ir::Values BytePlan::values() const {
  ir::Values all;
  for (const auto& [value, owner] : ranged_by_) all.push_back(value);
  return all;
}

void BytePlan::apply(llvm::function_ref<std::optional<Range>(const Value*)> range_of) {
  // All readers are chosen first, since a conversion hides a value's makers and users.
  std::vector<llvm::SmallVector<ir::Use*, 2>> readers;
  for (const auto& [value, owner] : ranged_by_) {
    // A residual sum reads the bytes too, so that the layer need not also write floats.
    const bool has_no_floats = ends_an_epilogue(value);
    auto& uses = readers.emplace_back();
    for (const ir::Use& use : value->uses()) {
      const Node* user = use.user();
      if (user == nullptr || user->parent() != &graph_.body()) continue;
      const bool is_data = user->input(0) == value || user->as<dfp::Concat>();
      if ((is_data && (layers_.contains(user) || passes_bytes(*user))) || (has_no_floats && is_sum(*user))) {
        uses.push_back(const_cast<ir::Use*>(&use));
      }
    }
  }
  for (size_t index = 0; index < readers.size(); ++index) {
    const auto [value, owner] = *(ranged_by_.begin() + index);
    const std::optional<Range> range = range_of(owner);
    if (!range) continue;
    Node* maker = value->producer();
    ir::Builder builder(graph_, maker != nullptr ? *maker->next() : graph_.body().nodes().front());
    const float step = (range->high - range->low) / UINT8_MAX;
    Value* scale = builder.scalar(ElementType::kFloat32, step);
    Value* zero_point = builder.scalar(ElementType::kUint8, std::nearbyint(-range->low / step));
    Value* bytes = builder.add(dfp::Quantize{.is_optional = true}, {value, scale, zero_point});
    Value* rounded = builder.add(dfp::Dequantize{}, {bytes, scale, zero_point});
    bytes->producer()->origins.clear();
    rounded->producer()->origins.clear();
    for (ir::Use* use : readers[index]) use->set(rounded);
  }
}

}  // namespace mxflow::precision
