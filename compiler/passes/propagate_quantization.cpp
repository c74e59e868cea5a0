// Keeps quantised values in bytes through the nodes that only move or pick elements, and drops the conversions that
// then undo each other.
#include <llvm/ADT/STLExtras.h>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::passes {
namespace {

// The same conversion of another value.
Value* convert_like(Graph& graph, Node& before, const Node& conversion, Value* x) {
  Value* y = Builder(graph, before).add(conversion.op(), {x, conversion.input(1), conversion.input(2)});
  y->producer()->origins = conversion.origins;
  return y;
}

// The bytes that `quantize` would make of x, if x is made from just those.
Value* bytes_behind(const Value* x, const Node& quantize) {
  const Node* source = dequantizer_of(x);
  return source != nullptr && levels_of(quantize) && levels_of(*source) == levels_of(quantize) ? source->input(0)
                                                                                               : nullptr;
}

// A model's input is transposed faster as floats, and has no epilogue that its `quantize` could join.
Value* transpose_input_first(Graph& graph, Node& node, const Node& source) {
  const Node* quantize = source.input(0)->producer();
  if (!node.as<dfp::Transpose>() || quantize == nullptr || !quantize->as<dfp::Quantize>() ||
      !converts_bytes(*quantize) || quantize->input(0)->producer() != nullptr ||
      quantize->input(0)->constant() != nullptr || source.input(0)->only_user() == nullptr ||
      source.output()->only_user() == nullptr) {
    return nullptr;
  }
  return convert_like(graph, node, *quantize, Builder(graph, node).add(node.op(), {quantize->input(0)}));
}

void sink_dequantize(Graph& graph, Node& node, const Node& source) {
  if (node.as<dfp::Shape>()) return replace(node, Builder(graph, node).add(node.op(), {source.input(0)}));
  if (!selects_elements(node) || (node.as<dfp::Pool>() && !levels_of(source))) return;
  Values results{transpose_input_first(graph, node, source)};
  if (results[0] == nullptr) {
    Values inputs = node.inputs();
    inputs[0] = source.input(0);
    results = Builder(graph, node).node(node.op(), inputs)->outputs();
  }
  for (Value*& result : results) result = convert_like(graph, node, source, result);
  replace(node, results);
}

// Weights have a scale for each channel or block, whose axis the transpose renumbers.
void transpose_weights(Graph& graph, Node& node) {
  const auto* dequantize = made_by<dfp::Dequantize>(node.input(0));
  const Node* source = node.input(0)->producer();
  if (dequantize == nullptr || !source->input(0)->type().has_rank() || !source->input(1)->type().has_rank()) return;
  const Ints order = node.as<dfp::Transpose>()->order(source->input(0)->type().rank());
  dfp::Granularity granularity = dequantize->granularity;
  Builder builder(graph, node);
  Values inputs = source->inputs();
  const bool is_whole = dfp::is_per_tensor(inputs[1]->type());
  if (!is_whole) {
    if (!inputs[1]->type().is_static()) return;
    granularity.axis = llvm::find(order, dfp::normalize_axis(granularity.axis, std::ssize(order))) - order.begin();
  }
  for (size_t index = 0; index < (!is_whole && granularity.block_size > 0 ? inputs.size() : 1); ++index) {
    if (inputs[index] != nullptr) inputs[index] = builder.transpose(inputs[index], order);
  }
  Value* result = builder.add(dfp::Dequantize{granularity}, inputs);
  result->producer()->origins = source->origins;
  replace(node, result);
}

void hoist_quantize(Graph& graph, Node& node) {
  if (Value* bytes = bytes_behind(node.input(0), node)) return replace(node, bytes);
  Node* concat = made_by<dfp::Concat>(node.input(0)) != nullptr ? node.input(0)->producer() : nullptr;
  if (concat == nullptr || next_in_chain(*concat) != &node || llvm::none_of(concat->inputs(), dequantizer_of)) return;
  Values parts = concat->inputs();
  for (Value*& part : parts) {
    Value* bytes = bytes_behind(part, node);
    part = bytes != nullptr ? bytes : convert_like(graph, node, node, part);
  }
  Value* joined = Builder(graph, node).add(concat->op(), parts);
  joined->producer()->origins = concat->origins;
  replace(node, joined);
}

}  // namespace

void propagate_quantization(Graph& graph) {
  ir::walk(graph.body(), [&](Node& node) {
    if (node.input(0) == nullptr || !node.is_used()) return;
    if (node.as<dfp::Quantize>() && converts_bytes(node)) {
      hoist_quantize(graph, node);
    } else if (const Node* source = dequantizer_of(node.input(0))) {
      sink_dequantize(graph, node, *source);
    } else if (node.as<dfp::Transpose>()) {
      transpose_weights(graph, node);
    }
  });
}

}  // namespace mxflow::passes
