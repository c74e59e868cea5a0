// Checking that a model means something.
#include "dfp-format/core/verifier.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::dfp {
namespace {

class Verifier {
 public:
  explicit Verifier(const Model& model) : model_(model), states_(model.values.size(), State::kUndefined) {
    for (size_t id = 0; id < states_.size(); ++id) {
      const Value& value = model.values[id];
      check_type(value.fact.type);
      check_symbols(value.fact.type);
      if (!value.is_constant()) continue;
      check_constant(value.fact);
      states_[id] = State::kInScope;
    }
  }

  RegionTypes check(const Region& region, int depth) {
    if (depth > kMaxNesting) unsupported("regions are nested more than {} deep", kMaxNesting);
    RegionTypes types;
    for (const ValueId id : region.arguments) {
      define(id);
      types.arguments.push_back(use(id).type);
    }
    for (const Node& node : region.nodes) {
      with_context([&] { return describe_node(node.op, node.origins); }, [&] { check(node, depth); });
    }
    for (const ValueId id : region.results) types.results.push_back(use(id).type);
    for (const ValueId id : region.arguments) states_[id] = State::kOutOfScope;
    for (const Node& node : region.nodes) {
      for (const ValueId id : node.outputs) states_[id] = State::kOutOfScope;
    }
    return types;
  }

 private:
  enum class State { kUndefined, kInScope, kOutOfScope };

  static void check_constant(const Fact& fact) {
    if (!fact.type.is_static()) invalid("a constant has the open type {}", to_string(fact.type));
    if (fact.value && (fact.value->type() != fact.type.element || fact.value->shape() != fact.type.sizes())) {
      invalid("a constant {} holds {}", to_string(fact.type), to_string(TensorType::of(*fact.value)));
    }
  }

  void check_symbols(const TensorType& type) const {
    for (const Dim dim : type.shape.value_or(Dims())) {
      if (dim.is_symbol() && static_cast<size_t>(dim.symbol_id()) >= model_.symbols.size()) {
        invalid("symbol {} does not exist", dim.symbol_id());
      }
    }
  }

  State& state(ValueId id) {
    if (id >= states_.size()) invalid("value {} does not exist", id);
    return states_[id];
  }

  void define(ValueId id) {
    if (state(id) != State::kUndefined) invalid("value {} is defined twice", id);
    state(id) = State::kInScope;
  }

  const Fact& use(ValueId id) {
    if (state(id) != State::kInScope) invalid("value {} is used where it is not defined", id);
    return model_.values[id].fact;
  }

  void check(const Node& node, int depth) {
    std::vector<const Fact*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) inputs.push_back(id == kNoValue ? nullptr : &use(id));
    std::vector<RegionTypes> regions;
    regions.reserve(node.regions.size());
    for (const Region& region : node.regions) regions.push_back(check(region, depth + 1));
    const Types types = node.op.infer({inputs, regions});
    if (types.size() != node.outputs.size()) invalid("it has {} results, not {}", types.size(), node.outputs.size());
    for (size_t index = 0; index < types.size(); ++index) {
      define(node.outputs[index]);
      const TensorType& stored = model_.values[node.outputs[index]].fact.type;
      if (!compatible(stored, types[index])) {
        invalid("its result is {}, not {}", to_string(types[index]), to_string(stored));
      }
    }
  }

  const Model& model_;
  std::vector<State> states_;
};

Types types_of(const Model& model, const std::vector<ValueId>& ids) {
  Types types;
  for (const ValueId id : ids) types.push_back(model.values[id].fact.type);
  return types;
}

void verify_host(const Mapping& mapping, size_t model) {
  const Host& host = mapping.hosts[model];
  if (host.reasons.size() != (host.graph ? host.graph->body.nodes.size() : 1)) {
    invalid("the CPU's nodes and their reasons differ in number");
  }
  if (!host.graph) return;
  verify(*host.graph);
  for (const Node& node : host.graph->body.nodes) {
    const auto* offload = node.op.as<Offload>();
    if (offload == nullptr) continue;
    if (offload->partition >= std::ssize(mapping.partitions) || mapping.partitions[offload->partition].model != model) {
      invalid("model {} has no partition {}", model, offload->partition);
    }
    const Model& graph = mapping.partitions[offload->partition].graph;
    if (types_of(*host.graph, node.inputs) != types_of(graph, graph.body.arguments) ||
        types_of(*host.graph, node.outputs) != types_of(graph, graph.body.results)) {
      invalid("partition {} has other ports than its model uses", offload->partition);
    }
  }
}

void verify_spatial_axes(const Model& model) {
  const auto has_axis = [&](const std::vector<ValueId>& ports, int64_t axis) {
    if (ports.empty()) return false;
    const TensorType& type = model.values[ports[0]].fact.type;
    return axis >= 0 && axis < (type.has_rank() ? type.rank() : kMaxRank);
  };
  const auto is_size = [](int64_t size) { return size >= 1 && size <= kMaxElements; };
  int64_t last = -1;
  for (const SpatialAxis& axis : model.spatial_axes) {
    if (axis.input_axis <= last || !has_axis(model.body.arguments, axis.input_axis) || !is_size(axis.stride) ||
        (axis.field_of_view && !(is_size(*axis.field_of_view) && has_axis(model.body.results, axis.output_axis)))) {
      invalid("a spatial axis does not fit the ports");
    }
    last = axis.input_axis;
  }
}

void verify_preprocessing(const Preprocessing& pictures) {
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

void verify(const Model& model) {
  if (model.input_names.size() != model.body.arguments.size() ||
      model.output_names.size() != model.body.results.size()) {
    invalid("the ports and their names differ in number");
  }
  std::set<std::string_view> names;
  for (const std::string& name : model.input_names) {
    if (!names.insert(name).second) invalid("two inputs are named {}", quote(name));
  }
  Verifier(model).check(model.body, 0);
  verify_spatial_axes(model);
  if (!model.declared_outputs.empty() && model.declared_outputs.size() != model.output_names.size()) {
    invalid("{} shapes are declared for {} outputs", model.declared_outputs.size(), model.output_names.size());
  }
  if (model.preprocessing) verify_preprocessing(*model.preprocessing);
}

void verify(const Program& program) {
  if (program.model_count() == 0) invalid("it holds no model");
  if (!program.models.empty() && program.models.size() != program.model_count()) {
    invalid("its mapping is for another number of models");
  }
  for (const Model& model : program.models) verify(model);
  if (!program.mapping) return;
  verify_partitions(*program.mapping);
  for (const Partition& partition : program.mapping->partitions) {
    if (partition.model >= program.model_count() || !program.is_mapped(partition.model)) {
      invalid("a partition belongs to no mapped model");
    }
  }
  for (size_t model = 0; model < program.model_count(); ++model) {
    verify_host(*program.mapping, model);
    if (program.models.empty() && !program.is_mapped(model)) invalid("model {} has no graph", model);
  }
}

void verify_partitions(const Mapping& mapping) {
  for (const Partition& partition : mapping.partitions) {
    verify(partition.graph);
    const std::vector<Node>& nodes = partition.graph.body.nodes;
    const auto is_layer = [](const Node& node) { return node.op.as<Dequantize>() == nullptr; };
    if (std::count_if(nodes.begin(), nodes.end(), is_layer) != std::ssize(partition.placements)) {
      invalid("a partition's layers and their placements differ in number");
    }
    for (const Placement& place : partition.placements) {
      if (place.chip >= mapping.chips) invalid("a layer lies on chip {} of {}", place.chip, mapping.chips);
    }
  }
}

}  // namespace mxflow::dfp
