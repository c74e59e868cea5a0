// Checking that a graph means something.
#include "dfp-format/graph/verifier.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace mxflow::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph) : graph_(graph) {
    for (const Value* constant : graph.constants()) {
      check_constant(constant->fact);
      define(*constant);
    }
  }

  void check(const Region& region, int depth) {
    if (depth > kMaxNesting) unsupported("regions are nested more than {} deep", kMaxNesting);
    for (const Value* argument : region.arguments()) define(*argument);
    for (const Node& node : region.nodes()) check(node, depth);
    const Values results = region.results();
    for (size_t index = 0; index < results.size(); ++index) {
      if (!in_scope_.contains(results[index])) invalid("yielded value {} is not defined there", index);
    }
    for (const Value* argument : region.arguments()) in_scope_.erase(argument);
    for (const Node& node : region.nodes()) {
      for (const Value* output : node.outputs()) in_scope_.erase(output);
    }
  }

 private:
  static void check_constant(const dfp::Fact& fact) {
    if (!fact.type.is_static()) invalid("a constant has the open type {}", to_string(fact.type));
    if (fact.value && (fact.value->type() != fact.type.element || fact.value->shape() != fact.type.sizes())) {
      invalid("a constant {} holds {}", to_string(fact.type), to_string(TensorType::of(*fact.value)));
    }
  }

  void define(const Value& value) {
    dfp::check_type(value.type());
    for (int64_t axis = 0; value.type().has_rank() && axis < value.type().rank(); ++axis) {
      const Dim dim = value.type().dim(axis);
      if (dim.is_symbol() && static_cast<size_t>(dim.symbol_id()) >= graph_.symbols.size()) {
        invalid("symbol {} does not exist", dim.symbol_id());
      }
    }
    in_scope_.insert(&value);
  }

  void check(const Node& node, int depth) {
    const auto describe = [&] { return node.describe(); };
    with_context(describe, [&] { check_uses(node, depth); });
    const dfp::Types types = node.infer();
    with_context(describe, [&] { check_outputs(node, types); });
  }

  void check_uses(const Node& node, int depth) {
    for (size_t index = 0; index < node.input_count(); ++index) {
      const Value* input = node.input(index);
      if (input != nullptr && !in_scope_.contains(input)) invalid("operand {} is not defined there", index);
    }
    for (const auto& region : node.regions()) check(*region, depth + 1);
  }

  void check_outputs(const Node& node, const dfp::Types& types) {
    if (types.size() != node.output_count()) invalid("it has {} results, not {}", types.size(), node.output_count());
    for (size_t index = 0; index < types.size(); ++index) {
      const Value& output = *node.output(index);
      if (!compatible(output.type(), types[index])) {
        invalid("its result is {}, not {}", to_string(types[index]), to_string(output.type()));
      }
      define(output);
    }
  }

  const Graph& graph_;
  std::unordered_set<const Value*> in_scope_;
};

void check_ports(std::string_view kind, size_t ports, size_t names) {
  if (ports != names) invalid("the graph has {} {}s, but {} {} names", ports, kind, names, kind);
}

void check_spatial_axes(const Graph& graph) {
  const auto has_axis = [&](const Values& ports, int64_t axis) {
    if (ports.empty()) return false;
    const TensorType& type = ports[0]->type();
    return axis >= 0 && axis < (type.has_rank() ? type.rank() : dfp::kMaxRank);
  };
  const auto is_size = [](int64_t size) { return size >= 1 && size <= dfp::kMaxElements; };
  int64_t last = -1;
  for (const SpatialAxis& axis : graph.spatial_axes) {
    if (axis.input_axis <= last || !has_axis(graph.body().arguments(), axis.input_axis) || !is_size(axis.stride) ||
        (axis.field_of_view && !(is_size(*axis.field_of_view) && has_axis(graph.body().results(), axis.output_axis)))) {
      invalid("a spatial axis does not fit the ports");
    }
    last = axis.input_axis;
  }
}

void check_preprocessing(const Preprocessing& pictures) {
  const auto is_sound = [&](const std::vector<double>& values) {
    return (pictures.mean.empty() ? values.empty() : values.size() == 1 || values.size() == 3) &&
           std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  };
  if (!is_sound(pictures.mean) || !is_sound(pictures.deviation) || std::ranges::count(pictures.deviation, 0.0) > 0) {
    invalid("the pictures' mean and deviation must each be one or three finite numbers, and no deviation 0");
  }
  if (pictures.fit > Preprocessing::Fit::kCrop) {
    unsupported("unknown way {} to fit a picture", static_cast<int>(*pictures.fit));
  }
}

}  // namespace

void verify(const Graph& graph) {
  check_ports("input", graph.body().arguments().size(), graph.input_names.size());
  check_ports("output", graph.body().results().size(), graph.output_names.size());
  std::unordered_set<std::string_view> names;
  for (const std::string& name : graph.input_names) {
    if (!names.insert(name).second) invalid("two inputs are named {}", quote(name));
  }
  Verifier(graph).check(graph.body(), 0);
  check_spatial_axes(graph);
  if (!graph.declared_outputs.empty() && graph.declared_outputs.size() != graph.output_names.size()) {
    invalid("{} shapes are declared for {} outputs", graph.declared_outputs.size(), graph.output_names.size());
  }
  if (graph.preprocessing) check_preprocessing(*graph.preprocessing);
}

void run_pass(const std::function<void(Graph&)>& pass, Graph& graph) {
  pass(graph);
  graph.drop_unused_constants();
  verify(graph);
}

}  // namespace mxflow::ir
