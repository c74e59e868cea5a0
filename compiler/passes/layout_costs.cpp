// Estimating, for each node, what it costs and saves to move a transpose from its operands to its results.
//
// One backward walk. A node's cost is shared among its operands by size, so that paths that part and meet again count
// it once. A value's cost is that of the cheaper choice: to transpose it there, or to let all its users sink.
#include "compiler/passes/layout_costs.h"

#include <llvm/ADT/STLExtras.h>

#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::passes {
namespace {

constexpr double kOpenSize = 32;

// What the users of one value would pay, were it to reach them still to be transposed.
struct Demand {
  double losses = 0;
  double gains = 0;
  size_t payers = 0;       // The uses that can sink.
  bool is_needed = false;  // Some use cannot.

  bool sinks_whole(double size) const { return !is_needed && losses <= size * (1 + 1e-9); }
  double cost(double size) const { return (sinks_whole(size) ? losses : size) - gains; }
};

class Estimator {
 public:
  explicit Estimator(llvm::function_ref<bool(const Node&, size_t)> sinks) : sinks_(sinks) {}

  // Leaves each operand's share of the losses in `savings`.
  void charge(const ir::Region& region) {
    for (const Value* result : region.results()) demands_[result].is_needed = true;
    for (const Node& node : llvm::reverse(region.nodes())) {
      for (const auto& inner : node.regions()) charge(*inner);
      charge(node);
    }
  }

  // Adds an equal part of what the operand's transpose costs beyond all its users' losses.
  void settle(const Node& node) {
    LayoutCost& cost = costs[&node];
    for (size_t index = 0; index < node.input_count(); ++index) {
      if (!is_payer(node, index)) continue;
      const Demand& demand = demands_[node.input(index)];
      const double size = estimated_size(*node.input(index));
      double& saving = cost.savings[index];
      saving = demand.sinks_whole(size) ? saving + (size - demand.losses) / static_cast<double>(demand.payers) : 0;
    }
  }

  llvm::DenseMap<const Node*, LayoutCost> costs;

 private:
  bool is_payer(const Node& node, size_t index) const {
    return node.input(index) != nullptr && node.input(index)->constant() == nullptr && sinks_(node, index);
  }

  double results_cost(const Node& node) const {
    if (node.as<dfp::Transpose>()) return -estimated_size(*node.output());
    if (node.as<dfp::Shape>() || node.as<dfp::DynamicRange>()) return 0;
    double cost = 0;
    for (const Value* output : node.outputs()) cost += demands_.lookup(output).cost(estimated_size(*output));
    return cost;
  }

  void charge(const Node& node) {
    LayoutCost cost{results_cost(node), llvm::SmallVector<double, 4>(node.input_count())};
    double total = 0;
    for (size_t index = 0; index < node.input_count(); ++index) {
      if (is_payer(node, index)) total += estimated_size(*node.input(index));
    }
    for (size_t index = 0; index < node.input_count(); ++index) {
      if (node.input(index) == nullptr) continue;
      Demand& demand = demands_[node.input(index)];
      if (!is_payer(node, index)) {
        demand.is_needed = true;
        continue;
      }
      const double share = cost.results * estimated_size(*node.input(index)) / std::max(total, 1.0);
      cost.savings[index] = std::max(share, 0.0);
      demand.losses += std::max(share, 0.0);
      demand.gains += std::max(-share, 0.0);
      ++demand.payers;
    }
    costs[&node] = std::move(cost);
  }

  llvm::function_ref<bool(const Node&, size_t)> sinks_;
  llvm::DenseMap<const Value*, Demand> demands_;
};

}  // namespace

double estimated_size(std::span<const Dim> shape) {
  double size = 1;
  for (const Dim dim : shape) size *= dim.is_number() ? static_cast<double>(dim.number()) : kOpenSize;
  return size;
}

double estimated_size(const Value& value) {
  return value.type().has_rank() ? estimated_size(*value.type().shape) : kOpenSize;
}

llvm::DenseMap<const Node*, LayoutCost> estimate_layout_costs(const Graph& graph,
                                                              llvm::function_ref<bool(const Node&, size_t)> sinks) {
  Estimator estimator(sinks);
  estimator.charge(graph.body());
  ir::walk(graph.body(), [&](const Node& node) { estimator.settle(node); });
  return std::move(estimator.costs);
}

}  // namespace mxflow::passes
