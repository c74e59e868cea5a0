// Importing If, Loop and Scan.
#include <llvm/ADT/STLExtras.h>

#include "compiler/importer/control_flow.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

using ir::Builder;

Subgraph subgraph(NodeContext& node, std::string_view name, size_t inputs, size_t outputs) {
  Subgraph graph = node.require<Subgraph>(name);
  if (graph.input_count != inputs || graph.output_shapes.size() != outputs) {
    invalid("its {} must have {} inputs and {} outputs, not {} and {}", name, inputs, outputs, graph.input_count,
            graph.output_shapes.size());
  }
  return graph;
}

void set_outputs(NodeContext& node, const Items& items, const ir::Values& tensors = {}) {
  for (size_t index = 0; index < items.size(); ++index) node.set_item(index, items[index]);
  for (size_t index = 0; index < tensors.size(); ++index) node.set_output(items.size() + index, tensors[index]);
}

Items items_of(llvm::ArrayRef<Value*> tensors) {
  Items items;
  for (Value* tensor : tensors) items.push_back({tensor});
  return items;
}

void import_if(NodeContext& node) {
  const Subgraph first = subgraph(node, "then_branch", 0, node.output_count());
  const Subgraph second = subgraph(node, "else_branch", 0, node.output_count());
  set_outputs(node, build_if(
                        node, node.input(0), [&](Builder& inner) { return first.read(inner.region(), {}); },
                        [&](Builder& inner) { return second.read(inner.region(), {}); }));
}

// With no iteration there is no row to tell the sizes that the compiler did not know, so they are the declared ones.
Value* with_declared_rows(Builder& builder, Value* stacked, Ints sizes) {
  sizes.insert(sizes.begin(), 0);
  const dfp::TensorType& type = stacked->type();
  if (sizes.size() > dfp::kMaxRank || (type.has_rank() && type.rank() != sizes.size())) return stacked;
  for (int64_t axis = 0; type.has_rank() && axis < type.rank(); ++axis) {
    if (type.dim(axis).is_number()) sizes[axis] = 0;
  }
  if (type.has_rank() && llvm::all_of(sizes, [](int64_t size) { return size == 0; })) return stacked;
  Value* is_empty = builder.equal(builder.size(stacked, 0), builder.index(0));
  if (!type.has_rank()) {
    // A list of open length keeps the declared rank, which may be stale, out of the types.
    Value* shapes = builder.concat({builder.ints(sizes), builder.shape(stacked)});
    Value* rank = builder.ints({std::ssize(sizes)});
    Value* shape = builder.slice(shapes, 0, builder.select(is_empty, builder.ints({0}), rank),
                                 builder.select(is_empty, rank, builder.ints({ir::kToTheEnd})));
    return builder.reshape_to(stacked, {shape});
  }
  Value* missing = builder.select(is_empty, builder.ints(sizes), builder.index(0));
  Value* shaped = builder.reshape_to(stacked, {builder.plus(builder.shape(stacked), missing)});
  shaped->fact.type = type;
  return shaped;
}

void declare_rows(Builder& builder, const Subgraph& body, ir::Values& stacked) {
  const auto declared = std::span(body.output_shapes).last(stacked.size());
  for (size_t index = 0; index < stacked.size(); ++index) {
    if (declared[index]) stacked[index] = with_declared_rows(builder, stacked[index], *declared[index]);
  }
}

// The body's condition counts even if the loop has none to start with, as in ONNX Runtime and ONNX's own evaluator.
void import_loop(NodeContext& node) {
  Items carried;
  for (size_t index = 2; index < node.input_count(); ++index) {
    if (!carried.emplace_back(node.any_item(index)).exists()) invalid("input {} is absent", index);
  }
  const size_t outputs =
      std::max({node.require<Subgraph>("body").output_shapes.size(), 1 + carried.size(), 1 + node.output_count()});
  const Subgraph body = subgraph(node, "body", 2 + carried.size(), outputs);
  const auto iterate = [&](Builder& inner, Value* iteration, const Items& current) {
    Items inputs{{iteration}, {inner.scalar(ElementType::kBool, 1)}};
    inputs.insert(inputs.end(), current.begin(), current.end());
    const Items all = body.read(inner.region(), inputs);
    const std::span<const Item> next = std::span(all).subspan(1, carried.size());
    return Iteration{tensors_in({all.data(), 1})[0],
                     {next.begin(), next.end()},
                     tensors_in(std::span(all).subspan(1 + carried.size()))};
  };
  LoopResults results = build_loop(node, node.optional_input(0), node.optional_input(1), carried, iterate);
  declare_rows(node, body, results.stacked);
  set_outputs(node, results.carried, results.stacked);
}

// One entry for each of `count` scanned inputs or outputs.
Ints scan_list(NodeContext& node, std::string_view name, size_t count) {
  const Ints list = node.find<Ints>(name).value_or(Ints(count));
  if (list.size() != count) invalid("attribute {} must have {} entries, not {}", quote(name), count, list.size());
  return list;
}

Ints scan_directions(NodeContext& node, std::string_view name, size_t count) {
  const Ints list = scan_list(node, name, count);
  for (const int64_t direction : list) {
    if (direction != 0 && direction != 1) invalid("attribute {} must hold 0 or 1, not {}", quote(name), direction);
  }
  return list;
}

// The size that all the tensors have, each along its axis, as a scalar.
Value* common_size(Builder& builder, llvm::ArrayRef<Value*> tensors, const Ints& axes, const std::string& what) {
  Value* common = nullptr;
  for (size_t index = 0; index < tensors.size(); ++index) {
    Value* size = builder.gather(builder.shape(tensors[index]), builder.index(axes[index]));
    common = index == 0 ? size : provided(builder, common, builder.equal(common, size), "the inputs differ in " + what);
  }
  return common;
}

struct Scan {
  Subgraph body;
  size_t states;
  Ints axes;
  Ints directions;

  // `inputs` has the states and then the scanned tensors.
  LoopResults build(Builder& builder, llvm::ArrayRef<Value*> inputs, Value* length) const {
    const auto iterate = [&](Builder& inner, Value* iteration, const Items& current) {
      Items arguments = current;
      for (size_t index = 0; index < axes.size(); ++index) {
        Value* position =
            directions[index] == 0 ? iteration : inner.minus(inner.minus(length, inner.index(1)), iteration);
        arguments.push_back({inner.gather(inputs[states + index], position, axes[index])});
      }
      const ir::Values all = tensors_in(body.read(inner.region(), arguments));
      return Iteration{.carried = items_of(llvm::ArrayRef<Value*>(all).take_front(states)),
                       .rows = {all.begin() + states, all.end()}};
    };
    LoopResults results = build_loop(builder, length, nullptr, items_of(inputs.take_front(states)), iterate);
    declare_rows(builder, body, results.stacked);
    return results;
  }
};

// In opset 8 every tensor has a batch axis in front, and the outputs are filled with zeros beyond each one's length.
void import_batched_scan(NodeContext& node, const Scan& scan, const ir::Values& inputs) {
  Value* lengths = node.optional_input(0);
  ir::Values batched = inputs;
  if (lengths != nullptr) batched.push_back(lengths);
  Value* batch = common_size(node, batched, Ints(batched.size(), 0), "their batch size");
  Value* longest =
      common_size(node, llvm::ArrayRef<Value*>(inputs).drop_front(scan.states), Ints(scan.axes.size(), 1), "length");
  const auto iterate = [&](Builder& inner, Value* iteration, const Items& /*carried*/) {
    ir::Values own;
    for (Value* input : inputs) own.push_back(inner.gather(input, iteration));
    Value* length = lengths != nullptr ? inner.gather(lengths, iteration) : longest;
    const LoopResults results = scan.build(inner, own, length);
    Iteration next{.rows = tensors_in(results.carried)};
    Value* pads = inner.concat({inner.ints({0}), inner.reshape(inner.minus(longest, length), {1})});
    for (Value* stacked : results.stacked) {
      next.rows.push_back(inner.add(dfp::Pad{}, {stacked, pads, nullptr, inner.ints({0})}));
    }
    return next;
  };
  set_outputs(node, {}, build_loop(node, batch, nullptr, {}, iterate).stacked);
}

void import_scan(NodeContext& node) {
  const bool is_batched = node.opset() < 9;
  ir::Values inputs;
  for (size_t index = is_batched ? 1 : 0; index < node.input_count(); ++index) inputs.push_back(node.input(index));
  const auto scanned = node.require<int64_t>("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) invalid("cannot scan {} of {} inputs", scanned, inputs.size());
  const size_t states = inputs.size() - scanned;
  const size_t outputs = std::max({node.require<Subgraph>("body").output_shapes.size(), states, node.output_count()});
  const Scan scan{subgraph(node, "body", inputs.size(), outputs), states,
                  is_batched ? Ints(scanned) : scan_list(node, "scan_input_axes", scanned),
                  scan_directions(node, is_batched ? "directions" : "scan_input_directions", scanned)};
  if (is_batched) return import_batched_scan(node, scan, inputs);

  const Ints axes = scan_list(node, "scan_output_axes", outputs - states);
  const Ints directions = scan_directions(node, "scan_output_directions", outputs - states);
  LoopResults results = scan.build(
      node, inputs, common_size(node, llvm::ArrayRef<Value*>(inputs).drop_front(states), scan.axes, "length"));
  for (size_t index = 0; index < axes.size(); ++index) {
    Value*& stacked = results.stacked[index];
    if (directions[index] == 1) stacked = node.reverse(stacked, {0});
    stacked = move_axis(node, stacked, 0, axes[index]);
  }
  set_outputs(node, results.carried, results.stacked);
}

}  // namespace

OnnxOperators control_operators() {
  return {
      {"If", import_if},
      {"Loop", import_loop},
      {"Scan", import_scan, 8},
  };
}

}  // namespace mxflow::importer
