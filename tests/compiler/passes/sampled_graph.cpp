// Building a graph at random, with what each value is for sample inputs.
#include "tests/compiler/passes/sampled_graph.h"

#include <llvm/ADT/ScopeExit.h>

#include <cmath>

#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::test {
namespace {

using dfp::Ints;
using ir::Value;

constexpr double kLargestValue = 30;

int64_t only_integer(const dfp::TensorPtr& tensor) { return dfp::to_ints(tensor->view()).at(0); }

}  // namespace

SampledGraph::SampledGraph(uint32_t seed) : random_(seed), builder_(*result_.graph, result_.graph->body()) {
  open_percent_ = one_of({0, 0, 25, 60});
  element_ = chance(90) ? ElementType::kFloat32 : one_of({ElementType::kFloat64, ElementType::kInt32});
}

Ints SampledGraph::order(int64_t rank) {
  Ints axes = dfp::first_axes(rank);
  for (int64_t last = rank - 1; last > 0; --last) std::swap(axes[last], axes[below(last + 1)]);
  return axes;
}

Ints SampledGraph::some_axes(const Value* x) {
  Ints axes = order(rank(x));
  axes.resize(1 + below(std::min<int64_t>(rank(x), 3)));
  for (int64_t& axis : axes) axis -= chance(30) ? rank(x) : 0;
  return axes;
}

// Equal sizes share a symbol, so that other sizes have a chance of fitting the graph too.
Value* SampledGraph::input(const Ints& sizes) {
  ir::Graph& graph = *result_.graph;
  dfp::TensorType type = dfp::TensorType::of(element_, sizes);
  Ints others = sizes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (!chance(open_percent_)) continue;
    if (!open_.contains(sizes[axis])) open_[sizes[axis]] = {graph.add_symbol(""), below(5)};
    (*type.shape)[axis] = chance(80) ? open_[sizes[axis]].first : dfp::Dim();
    others[axis] = open_[sizes[axis]].second;
  }
  if (chance(2)) type.shape.reset();
  graph.input_names.push_back("x" + std::to_string(graph.input_names.size()));
  result_.inputs.push_back(random_tensor(element_, sizes, random_()));
  result_.other_inputs.push_back(random_tensor(element_, others, random_()));
  return argument(graph.body(), type, Tensor(result_.inputs.back().view()));
}

Value* SampledGraph::argument(ir::Region& region, const dfp::TensorType& type, Tensor sample) {
  Value* value = region.add_argument(type);
  samples_[value] = dfp::share(std::move(sample));
  return value;
}

void SampledGraph::output(Value* value) {
  result_.graph->body().add_result(value);
  result_.graph->output_names.push_back("y" + std::to_string(result_.graph->output_names.size()));
  result_.outputs.emplace_back(sample(value).view());
}

Value* SampledGraph::constant(Tensor tensor) {
  Value* value = builder_.constant(std::move(tensor));
  samples_[value] = value->fact.value;
  return value;
}

Value* SampledGraph::filled(const Ints& sizes, double number) {
  return constant(dfp::tensor_from_doubles(element_, sizes, std::vector(dfp::element_count(sizes), number)));
}

Value* SampledGraph::weights(const Ints& sizes) {
  if (chance(8)) return input(sizes);
  Value*& shared = weights_[sizes];
  if (shared == nullptr || chance(60)) shared = constant(random_tensor(element_, sizes, below(4)));
  return shared;
}

ir::Node* SampledGraph::node(const dfp::Op& op, const ir::Values& operands, Regions regions) {
  const Samples results = evaluate(op, samples_of(operands), regions);
  ir::Node* added = builder_.node(op, operands, std::move(regions));
  for (size_t index = 0; index < results.size(); ++index) samples_[added->output(index)] = results[index];
  return added;
}

std::unique_ptr<ir::Region> SampledGraph::region(const std::function<void(ir::Region&)>& fill) {
  auto inner = std::make_unique<ir::Region>();
  const auto restore = llvm::make_scope_exit([&, outer = builder_] { builder_ = outer; });
  builder_ = builder_.in(*inner);
  fill(*inner);
  return inner;
}

SampledGraph::Samples SampledGraph::samples_of(const ir::Values& values) const {
  Samples samples;
  for (const Value* value : values) samples.push_back(value != nullptr ? samples_.at(value) : nullptr);
  return samples;
}

SampledGraph::Samples SampledGraph::evaluate(const dfp::Op& op, const Samples& operands, const Regions& regions) {
  if (op.as<dfp::If>()) return evaluate(*regions[only_integer(operands[0]) != 0 ? 0 : 1], {});
  if (op.as<dfp::Loop>()) return evaluate_loop(*regions[0], operands);
  Samples results;
  try {
    results = runtime::reference::evaluate(op, operands);
  } catch (const Error&) {
    throw Rejected();
  }
  for (const dfp::TensorPtr& tensor : results) {
    if (tensor->element_count() > kMostElements || tensor->shape().size() > 6) throw Rejected();
    if (!dfp::is_float(tensor->type())) continue;
    for (const double number : dfp::to_doubles(tensor->view())) {
      if (std::abs(number) > kLargestValue) throw Rejected();
    }
  }
  return results;
}

SampledGraph::Samples SampledGraph::evaluate(const ir::Region& region, const Samples& arguments) {
  for (size_t index = 0; index < arguments.size(); ++index) samples_[region.arguments()[index]] = arguments[index];
  for (const ir::Node& node : region.nodes()) {
    const Samples results = evaluate(node.op(), samples_of(node.inputs()), node.regions());
    for (size_t index = 0; index < results.size(); ++index) samples_[node.output(index)] = results[index];
  }
  return samples_of(region.results());
}

// For one carried value and at most one stacked result.
SampledGraph::Samples SampledGraph::evaluate_loop(const ir::Region& body, const Samples& operands) {
  Samples last{operands[1], operands[2]};
  Samples rows;
  for (int64_t iteration = 0; iteration < only_integer(operands[0]) && only_integer(last[0]) != 0; ++iteration) {
    last = evaluate(body, {dfp::share(ints({}, {iteration})), last[1]});
    if (last.size() > 2) rows.push_back(evaluate(dfp::Unsqueeze{}, {last[2], dfp::share(ints({1}, {0}))}, {})[0]);
  }
  return rows.empty() ? Samples{last[1]} : Samples{last[1], evaluate(dfp::Concat{}, rows, {})[0]};
}

}  // namespace mxflow::test
