// Gives every window a stride of 1, and dilates it by the strides that came before. The results of the original on all
// shifts of its input then lie interleaved.
#include "compiler/passes/make_dense.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "compiler/ir/field_of_view.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/pool.h"

namespace mxflow::passes {
namespace {

[[noreturn]] void refuse(const Node& obstacle, int64_t axis) {
  unsupported(
      "dense prediction needs nodes that treat all positions alike, and cannot follow axis {} of the input through {}; "
      "--inputs or --outputs can cut that off",
      axis, obstacle.describe());
}

// A reshape's sizes would pin the input's.
void spell_out_unit_axes(Graph& graph, Node& node) {
  const std::optional<ir::UnitAxes> units = ir::moved_unit_axes(node);
  if (!units) return;
  Builder builder(graph, node);
  Value* x = units->dropped.empty() ? node.input(0) : builder.squeeze(node.input(0), units->dropped);
  replace(node, units->added.empty() ? x : builder.unsqueeze(x, units->added));
}

// Whether a convolution or pooling does more along that axis of its input than take each position by itself.
bool slides_along(const Node& node, int64_t axis) {
  const auto* pool = node.as<dfp::Pool>();
  const Dim kernel = pool != nullptr ? pool->kernel[axis - 1] : node.input(1)->type().dim(axis - 1);
  const dfp::Window& window = pool != nullptr ? pool->window : node.as<dfp::Conv>()->window;
  return kernel != Dim(1) || window.parameters(axis - 1, 1).stride != 1;
}

// An axis that is lost before its first window would silently keep its strides.
void require_traced_axes(const Node& node, const std::vector<ir::AxisTrace>& traces) {
  if (!node.as<dfp::Conv>() && !node.as<dfp::Pool>()) return;
  const Value* x = node.input(0);
  if (!traces[0].reaches.count(x)) return;
  const auto is_traced = [&](int64_t axis) {
    return std::ranges::any_of(traces, [&](const ir::AxisTrace& trace) {
      return trace.reaches.lookup(x).obstacle == nullptr && trace.reaches.lookup(x).axis == axis;
    });
  };
  bool is_whole = x->type().has_rank();
  for (int64_t axis = 1; is_whole && axis + 1 < x->type().rank(); ++axis) {
    is_whole = is_traced(axis) || !slides_along(node, axis);
  }
  if (is_whole) return;
  // Every convolution is in the way of the channels, which is no fault.
  for (const ir::AxisTrace& trace : llvm::reverse(traces)) {
    const Node* obstacle = trace.reaches.lookup(x).obstacle;
    if (obstacle != nullptr && !obstacle->as<dfp::Conv>()) refuse(*obstacle, trace.input_axis);
  }
  unsupported("dense prediction needs windows that slide along the input's axes, but that of {} does not",
              node.describe());
}

void require_unpadded_windows(const Graph& graph, const std::vector<ir::AxisTrace>& traces) {
  if (traces.empty()) unsupported("dense prediction needs a convolution or pooling that slides over the first input");
  for (const ir::AxisTrace& trace : traces) {
    for (const Value* result : graph.body().results()) {
      const ir::Reach reach = trace.reaches.lookup(result);
      if (reach.padded_by != nullptr) {
        unsupported("dense prediction needs a network without padding, but {} pads axis {} of the input",
                    reach.padded_by->describe(), trace.input_axis);
      }
      if (reach.obstacle != nullptr) refuse(*reach.obstacle, trace.input_axis);
    }
  }
}

dfp::Window dense_window(const Node& node, dfp::Window window, const std::vector<ir::AxisTrace>& traces) {
  for (const ir::AxisTrace& trace : traces) {
    const ir::Reach reach = trace.reaches.lookup(node.input(0));
    if (reach.axis == 0 || reach.axis == node.input(0)->type().rank() - 1) continue;
    const size_t count = node.input(0)->type().rank() - 2;
    window.strides.resize(count, 1);
    window.dilations.resize(count, 1);
    window.strides[reach.axis - 1] = 1;
    window.dilations[reach.axis - 1] *= reach.stride;
  }
  return window;
}

dfp::Op dense_operator(const Node& node, const std::vector<ir::AxisTrace>& traces) {
  if (const auto* conv = node.as<dfp::Conv>()) return dfp::Conv{dense_window(node, conv->window, traces), conv->groups};
  if (node.as<dfp::Pool>() == nullptr) return node.op();
  dfp::Pool pool = *node.as<dfp::Pool>();
  pool.window = dense_window(node, pool.window, traces);
  return pool;
}

}  // namespace

void make_dense(Graph& graph, bool keep_sizes) {
  fold_constants(graph);
  eliminate_dead_code(graph);
  ir::walk(graph.body(), [&](Node& node) { spell_out_unit_axes(graph, node); });
  std::vector<ir::AxisTrace> traces = ir::trace_axes(graph);
  for (const Node& node : graph.body().nodes()) {
    if (!traces.empty()) require_traced_axes(node, traces);
  }
  std::erase_if(traces, [](const ir::AxisTrace& trace) { return !trace.meets_window; });
  require_unpadded_windows(graph, traces);
  std::vector<std::pair<Node*, dfp::Op>> rewrites;
  for (Node& node : graph.body().nodes()) rewrites.emplace_back(&node, dense_operator(node, traces));

  Dims& sizes = *graph.body().arguments()[0]->fact.type.shape;
  for (const ir::AxisTrace& trace : traces) {
    if (!keep_sizes && sizes[trace.input_axis].is_number()) sizes[trace.input_axis] = graph.add_symbol("");
  }
  // Every node is made anew, since the types that the old ones gave no longer hold.
  for (auto& [old, op] : rewrites) {
    const Node* made = Builder(graph, *old).node(std::move(op), old->inputs());
    for (size_t index = 0; index < old->output_count(); ++index)
      old->output(index)->replace_uses_with(made->output(index));
    graph.body().erase(old);
  }
}

}  // namespace mxflow::passes
