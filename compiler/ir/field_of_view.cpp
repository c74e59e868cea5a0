// Following an axis of a graph's first input to its results.
#include "compiler/ir/field_of_view.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/normalization.h"
#include "dfp-format/core/ops/ordering.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/core/ops/reduction.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::ir {
namespace {

// Nothing where the node is an obstacle.
using Outcome = std::optional<Reach>;

Outcome provided(bool condition, const Reach& reach) { return condition ? Outcome(reach) : std::nullopt; }

// The axis along which an operator mixes or cuts its first operand, if it leaves the others alone.
std::optional<int64_t> working_axis(const Node& node) {
  if (const auto* softmax = node.as<dfp::Softmax>()) return softmax->axis;
  if (const auto* top = node.as<dfp::TopIndices>()) return top->axis;
  if (const auto* split = node.as<dfp::Split>()) return split->axis;
  return std::nullopt;
}

Outcome without_axes(Reach reach, const std::optional<Ints>& axes, int64_t rank, bool are_dropped) {
  if (!axes) return std::nullopt;
  const Ints gone = dfp::normalize_axes(*axes, rank);
  if (llvm::is_contained(gone, reach.axis)) return std::nullopt;
  if (are_dropped) reach.axis -= llvm::count_if(gone, [&](int64_t axis) { return axis < reach.axis; });
  return reach;
}

Outcome with_new_axes(Reach reach, const std::optional<Ints>& axes, int64_t rank) {
  if (!axes) return std::nullopt;
  Ints added = dfp::normalize_axes(*axes, rank + std::ssize(*axes));
  llvm::sort(added);
  for (const int64_t axis : added) reach.axis += axis <= reach.axis ? 1 : 0;
  return reach;
}

Outcome through_pad(const Node& node, Reach reach, const std::optional<Ints>& amounts) {
  if (!amounts) return std::nullopt;
  const int64_t before = (*amounts)[reach.axis];
  const int64_t after = (*amounts)[reach.axis + amounts->size() / 2];
  if (reach.padded_by == nullptr && (before != 0 || after != 0)) reach.padded_by = &node;
  return provided(before >= 0 && after >= 0, reach);
}

Outcome through_movement(const Node& node, Reach reach) {
  const int64_t rank = node.input(0)->type().rank();
  const auto facts = node.input_facts();
  const dfp::Operands operands(facts);
  if (const auto* transpose = node.as<dfp::Transpose>()) {
    const Ints order = transpose->order(rank);
    reach.axis = llvm::find(order, reach.axis) - order.begin();
    return reach;
  }
  if (const auto* reduce = node.as<dfp::Reduce>())
    return without_axes(reach, reduce->axes(operands), rank, !reduce->keep_dims);
  if (node.as<dfp::Slice>()) return without_axes(reach, dfp::Slice::axes(operands), rank, false);
  if (node.as<dfp::Squeeze>() && operands.has(1)) return without_axes(reach, operands.ints(1, "axes"), rank, true);
  if (node.as<dfp::Unsqueeze>()) return with_new_axes(reach, operands.ints(1, "axes"), rank);
  if (const std::optional<UnitAxes> units = moved_unit_axes(node)) {
    const Outcome bare = without_axes(reach, units->dropped, rank, true);
    return bare ? with_new_axes(*bare, units->added, rank - std::ssize(units->dropped)) : bare;
  }
  if (node.as<dfp::Pad>()) return through_pad(node, reach, dfp::Pad::amounts(operands));
  const auto* gather = node.as<dfp::Gather>();
  if (gather == nullptr || !node.input(1)->type().has_rank()) return std::nullopt;
  const int64_t axis = dfp::normalize_axis(gather->axis, rank);
  if (axis == reach.axis) return std::nullopt;
  if (axis < reach.axis) reach.axis += node.input(1)->type().rank() - 1;
  return reach;
}

class Tracer {
 public:
  Tracer(const Graph& graph, int64_t axis) {
    trace_.input_axis = axis;
    trace_.reaches[graph.body().arguments()[0]] = {.axis = axis};
    for (const Node& node : graph.body().nodes()) visit(node);
  }

  AxisTrace take() { return std::move(trace_); }

 private:
  const Reach* find(const Value* value) const {
    const auto found = trace_.reaches.find(value);
    return found != trace_.reaches.end() ? &found->second : nullptr;
  }

  void visit(const Node& node) {
    const Node* obstacle = nullptr;
    const Node* padded_by = nullptr;
    bool is_reached = !node.regions().empty();
    for (const Value* input : node.inputs()) {
      const Reach* reach = find(input);
      if (reach == nullptr) continue;
      is_reached = true;
      obstacle = obstacle != nullptr ? obstacle : reach->obstacle;
      padded_by = padded_by != nullptr ? padded_by : reach->padded_by;
    }
    if (!is_reached) return;
    Outcome outcome;
    if (obstacle == nullptr && llvm::all_of(node.outputs(), [](const Value* y) { return y->type().has_rank(); })) {
      outcome = follow(node);
    }
    const Reach reach =
        outcome.value_or(Reach{.padded_by = padded_by, .obstacle = obstacle != nullptr ? obstacle : &node});
    for (const Value* output : node.outputs()) trace_.reaches[output] = reach;
  }

  Outcome follow(const Node& node) {
    if (node.as<dfp::Unary>() || node.as<dfp::Binary>() || node.as<dfp::Compare>() || node.as<dfp::Select>() ||
        node.as<dfp::Cast>() || node.as<dfp::Concat>()) {
      return join(node);
    }
    const Values inputs = node.inputs();
    if (inputs.empty() || find(inputs[0]) == nullptr ||
        llvm::any_of(llvm::drop_begin(inputs), [&](const Value* other) { return find(other) != nullptr; })) {
      return std::nullopt;
    }
    const Reach reach = *find(inputs[0]);
    const int64_t rank = inputs[0]->type().rank();
    if (const auto* conv = node.as<dfp::Conv>()) {
      const Dim kernel = inputs[1]->type().dim(std::clamp<int64_t>(reach.axis - 1, 0, rank - 1));
      return kernel.is_number() ? slide(node, reach, conv->window, kernel.number(), false) : std::nullopt;
    }
    if (const auto* pool = node.as<dfp::Pool>()) {
      return slide(node, reach, pool->window, pool->kernel[std::clamp<int64_t>(reach.axis - 1, 0, rank - 3)],
                   pool->ceil_mode);
    }
    if (const std::optional<int64_t> axis = working_axis(node))
      return provided(dfp::normalize_axis(*axis, rank) != reach.axis, reach);
    if (node.as<dfp::MatMul>())
      return provided(reach.axis < rank - 1 && inputs[1]->type().has_rank() && inputs[1]->type().rank() == 2, reach);
    if (const auto* norm = node.as<dfp::LayerNorm>())
      return reach.axis < dfp::normalize_axis(norm->axis, rank) ? join(node) : std::nullopt;
    if (node.as<dfp::Quantize>() || node.as<dfp::Dequantize>())
      return provided(dfp::is_per_tensor(inputs[1]->type()), reach);
    return through_movement(node, reach);
  }

  Outcome slide(const Node& node, Reach reach, const dfp::Window& window, int64_t kernel, bool ceil_mode) {
    if (reach.axis == 0) return reach;
    if (reach.axis == node.input(0)->type().rank() - 1) return provided(node.as<dfp::Pool>() != nullptr, reach);
    trace_.meets_window = true;
    const dfp::WindowAxis axis = window.parameters(reach.axis - 1, kernel);
    const bool pads = axis.pad_begin != 0 || axis.pad_end != 0 || (ceil_mode && axis.stride > 1) ||
                      (window.padding != dfp::Padding::kExplicit && kernel > 1);
    if (pads && reach.padded_by == nullptr) reach.padded_by = &node;
    if (std::max(axis.extent(), axis.stride) > (dfp::kMaxElements - reach.field) / reach.stride) return std::nullopt;
    reach.field += (axis.extent() - 1) * reach.stride;
    reach.stride *= axis.stride;
    trace_.greatest_stride = std::max(trace_.greatest_stride, reach.stride);
    return reach;
  }

  // The operands that have the axis must be in step, and the others must be the same all along it.
  Outcome join(const Node& node) const {
    const int64_t rank = node.output()->type().rank();
    Outcome joined;
    for (const Value* input : node.inputs()) {
      if (find(input) == nullptr) continue;
      Reach reach = *find(input);
      reach.axis += rank - input->type().rank();
      if (joined) {
        if (joined->padded_by != nullptr) reach.padded_by = joined->padded_by;
        if (reach.axis != joined->axis || reach.stride != joined->stride ||
            (reach.field != joined->field && reach.padded_by == nullptr)) {
          return std::nullopt;
        }
        reach.field = std::max(reach.field, joined->field);
      }
      joined = reach;
    }
    if (!joined) return std::nullopt;
    const auto* concat = node.as<dfp::Concat>();
    const auto is_even = [&](const Value* input) {
      if (input == nullptr || find(input) != nullptr) return true;
      const TensorType& type = input->type();
      return concat == nullptr && type.has_rank() &&
             (type.rank() < rank - joined->axis || type.dim(joined->axis - rank) == Dim(1));
    };
    return provided(llvm::all_of(node.inputs(), is_even) &&
                        (concat == nullptr || dfp::normalize_axis(concat->axis, rank) != joined->axis),
                    *joined);
  }

  AxisTrace trace_;
};

}  // namespace

std::optional<UnitAxes> moved_unit_axes(const Node& node) {
  if (!node.as<dfp::Reshape>() || !node.input(0)->type().has_rank() || !node.output()->type().has_rank()) {
    return std::nullopt;
  }
  const Dims& from = *node.input(0)->type().shape;
  const Dims& to = *node.output()->type().shape;
  const int64_t first = !from.empty() && !to.empty() && same(from[0], to[0]) ? 1 : 0;  // A batch of 1 stays the batch.
  const auto other_sizes = [&](const Dims& shape, Ints& units) {
    Dims others;
    for (int64_t axis = first; axis < std::ssize(shape); ++axis) {
      shape[axis] == Dim(1) ? units.push_back(axis) : others.push_back(shape[axis]);
    }
    return others;
  };
  UnitAxes units;
  const Dims before = other_sizes(from, units.dropped);
  const Dims after = other_sizes(to, units.added);
  return std::ranges::equal(before, after, [](Dim a, Dim b) { return same(a, b); }) ? std::optional(units)
                                                                                    : std::nullopt;
}

std::vector<AxisTrace> trace_axes(const Graph& graph) {
  const Values inputs = graph.body().arguments();
  const auto has_window = [](const Node& node) { return node.as<dfp::Conv>() || node.as<dfp::Pool>(); };
  if (inputs.empty() || !inputs[0]->type().has_rank() || llvm::none_of(graph.body().nodes(), has_window)) return {};
  std::vector<AxisTrace> traces;
  traces.reserve(inputs[0]->type().rank());
  for (int64_t axis = 0; axis < inputs[0]->type().rank(); ++axis) traces.push_back(Tracer(graph, axis).take());
  return traces;
}

std::vector<SpatialAxis> spatial_axes(const Graph& graph) {
  std::vector<SpatialAxis> axes;
  const Values results = graph.body().results();
  for (const AxisTrace& trace : trace_axes(graph)) {
    if (!trace.meets_window) continue;
    SpatialAxis& axis = axes.emplace_back(SpatialAxis{trace.input_axis, trace.greatest_stride});
    const auto found = results.empty() ? trace.reaches.end() : trace.reaches.find(results[0]);
    if (found == trace.reaches.end()) continue;
    const Reach& reach = found->second;
    axis.is_padded = reach.padded_by != nullptr;
    if (reach.obstacle == nullptr) axis = {trace.input_axis, reach.stride, reach.field, reach.axis, axis.is_padded};
  }
  return axes;
}

}  // namespace mxflow::ir
