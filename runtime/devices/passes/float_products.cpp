// Computing a model's integer products in float32.
#include "runtime/devices/passes/float_products.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/core/ops/resize.h"
#include "runtime/devices/passes/wide_weights.h"

namespace mxflow::runtime {
namespace {

using dfp::kNoValue;
using dfp::Node;
using dfp::ValueId;
using Index = dfp::IntegerOperands;

ValueId input_of(const Node& node, size_t index) { return index < node.inputs.size() ? node.inputs[index] : kNoValue; }

// Calls `visit(id)` for every place in a node, and in its regions, that reads a value.
template <class Visit>
void for_each_use(Node& node, const Visit& visit) {
  for (ValueId& id : node.inputs) visit(id);
  for (dfp::Region& region : node.regions) {
    for (Node& inner : region.nodes) for_each_use(inner, visit);
    for (ValueId& id : region.results) visit(id);
  }
}

// A node, or those of a group. The last one has the group's outputs.
struct Layer {
  explicit Layer(Node node) {
    const auto is_plain = [](const Node& inner) { return inner.regions.empty(); };
    dfp::Region* group = node.op.as<dfp::Fused>() ? node.regions.data() : nullptr;
    if (group != nullptr && !group->nodes.empty() && group->results == group->nodes.back().outputs &&
        std::all_of(group->nodes.begin(), group->nodes.end(), is_plain)) {
      nodes = std::move(group->nodes);
      nodes.back().outputs = node.outputs;
    } else {
      nodes.push_back(std::move(node));
    }
  }

  bool is_integer() const { return !nodes.empty() && dfp::is_integer_product(nodes[0].op); }

  std::vector<Node> nodes;
  bool was_integer = false;
};

// The constant parameters of a `quantize` or a `dequantize` between float32 and bytes.
struct Levels {
  float scale;
  int64_t zero_point;

  bool operator==(const Levels&) const = default;
};

// Bytes that `quantize` made, or that were picked from those.
struct Bytes {
  Levels levels;
  bool is_optional = false;
  std::vector<ValueId> relatives;  // Those that they were picked from or for.
};

// How many of a node's first operands it only picks elements from.
size_t picked_operands(const Node& node) {
  const dfp::Op& op = node.op;
  if (op.as<dfp::Concat>()) return node.inputs.size();
  const auto* pool = op.as<dfp::Pool>();
  const auto* resize = op.as<dfp::Resize>();
  const bool picks = op.signature().is_view || op.as<dfp::Transpose>() || op.as<dfp::Slice>() || op.as<dfp::Split>() ||
                     op.as<dfp::Gather>() || (pool != nullptr && pool->function == dfp::PoolFunction::kMax) ||
                     (resize != nullptr && resize->mode == dfp::ResizeMode::kNearest);
  return picks ? 1 : 0;
}

class Rewriter {
 public:
  Rewriter(dfp::Model& model, const std::function<bool(const Node&)>& prefers_floats)
      : model_(model), prefers_floats_(prefers_floats) {}

  void rewrite(dfp::Region& region) {
    std::vector<Layer> layers;
    for (Node& node : std::exchange(region.nodes, {})) {
      Layer& layer = layers.emplace_back(std::move(node));
      for (dfp::Region& inner : layer.nodes[0].regions) Rewriter(model_, prefers_floats_).rewrite(inner);
      if (layer.is_integer()) to_floats(layer);
      note_bytes(layer);
    }
    if (std::any_of(layers.begin(), layers.end(), [](const Layer& layer) { return layer.was_integer; })) {
      keep_floats(layers, region.results);
    }
    for (Layer& layer : layers) emit(std::move(layer), region);
  }

 private:
  dfp::TensorType type_of(ValueId id) const { return model_.values[id].fact.type; }
  bool is_constant(ValueId id) const { return id == kNoValue || model_.values[id].is_constant(); }

  ValueId add(dfp::Value value) {
    model_.values.push_back(std::move(value));
    return model_.values.size() - 1;
  }
  ValueId floats_like(ValueId id) { return add({{{ElementType::kFloat32, type_of(id).shape}}}); }

  static dfp::Value constant(ElementType type, const dfp::Ints& shape, std::span<const double> values) {
    return {dfp::Fact::of(dfp::share(dfp::tensor_from_doubles(type, shape, values)))};
  }

  // `count` numbers from a constant that has one or as many. An absent one is zeros.
  std::vector<double> numbers(ValueId id, int64_t count) const {
    std::vector<double> values = id != kNoValue ? dfp::to_doubles(model_.values[id].load()->view()) : std::vector{0.0};
    values.resize(count, values[0]);
    return values;
  }

  std::optional<Levels> levels_of(const Node& node) const {
    const ValueId scale = node.inputs[1];
    const ValueId bytes = node.op.as<dfp::Quantize>() ? node.outputs[0] : node.inputs[0];
    if (!is_constant(scale) || !is_constant(input_of(node, 2)) || !dfp::is_per_tensor(type_of(scale)) ||
        type_of(scale).element != ElementType::kFloat32 || !dfp::is_byte(type_of(bytes).element)) {
      return std::nullopt;
    }
    const Levels levels{static_cast<float>(numbers(scale, 1)[0]),
                        static_cast<int64_t>(numbers(input_of(node, 2), 1)[0])};
    return std::isnormal(levels.scale) ? std::optional(levels) : std::nullopt;
  }

  void note_bytes(const Layer& layer) {
    const Node& last = layer.nodes.back();
    if (const auto* quantize = last.op.as<dfp::Quantize>()) {
      const bool ends_chain = layer.nodes.size() == 1 || layer.nodes.end()[-2].outputs == std::vector{last.inputs[0]};
      const std::optional<Levels> levels = levels_of(last);
      if (levels && ends_chain) bytes_.emplace(last.outputs[0], Bytes{*levels, quantize->is_optional});
      return;
    }
    const std::span sources = std::span(last.inputs).first(layer.nodes.size() == 1 ? picked_operands(last) : 0);
    const auto is_alike = [&](ValueId id) {
      return bytes_.contains(id) && bytes_.at(id).is_optional && bytes_.at(id).levels == bytes_.at(sources[0]).levels;
    };
    if (sources.empty() || !std::all_of(sources.begin(), sources.end(), is_alike)) return;
    for (const ValueId result : last.outputs) {
      bytes_.emplace(result, Bytes{bytes_.at(sources[0]).levels, true, {sources.begin(), sources.end()}});
      for (const ValueId source : sources) bytes_.at(source).relatives.push_back(result);
    }
  }

  // The constant by which a layer's third node multiplies the floats that its second makes of the sums.
  std::optional<ValueId> scale_of_sums(std::span<const Node> nodes, int64_t columns) const {
    const auto* binary = nodes.size() > 2 ? nodes[2].op.as<dfp::Binary>() : nullptr;
    if (binary == nullptr || binary->function != dfp::BinaryFunction::kMultiply || !nodes[1].op.as<dfp::Cast>() ||
        nodes[1].inputs != nodes[0].outputs) {
      return std::nullopt;
    }
    const ValueId sums = nodes[1].outputs[0];
    ptrdiff_t reads = 0;
    for (const Node& node : nodes.subspan(2)) {
      reads += std::count_if(node.inputs.begin(), node.inputs.end(),
                             [&](ValueId id) { return id == sums || id == nodes[0].outputs[0]; });
    }
    const ValueId scale = nodes[2].inputs[nodes[2].inputs[0] == sums ? 1 : 0];
    const dfp::TensorType type = type_of(scale);
    const bool fits =
        reads == 1 && std::count(nodes[2].inputs.begin(), nodes[2].inputs.end(), sums) == 1 && is_constant(scale) &&
        type.element == ElementType::kFloat32 && type.rank() <= (type_of(sums).has_rank() ? type_of(sums).rank() : 1) &&
        (type.element_count() == 1 || (type.element_count() == columns && type.dim(-1) == dfp::Dim(columns)));
    return fits ? std::optional(scale) : std::nullopt;
  }

  void to_floats(Layer& layer) {
    const Node product = layer.nodes[0];
    const ValueId x = product.inputs[Index::kX];
    const ValueId weights = product.inputs[Index::kWeights];
    const ValueId zero_points = input_of(product, Index::kWeightZeroPoint);
    const ValueId bias = input_of(product, Index::kBias);
    const ValueId zero_point = input_of(product, Index::kZeroPoint);
    if (zero_point != kNoValue && !dfp::is_per_tensor(type_of(zero_point))) return;
    if (!is_constant(weights) || !is_constant(zero_points) || !is_constant(bias)) return;
    const dfp::TensorType stored = type_of(weights);
    const int64_t columns = stored.dim(-1).number();
    const std::optional<ValueId> scale = scale_of_sums(layer.nodes, columns);
    if (!scale || stored.element_count() == 0 || !prefers_floats_(product)) return;

    // With the scale that made the input, its `dequantize` undoes that `quantize`.
    const double input_scale = bytes_.contains(x) ? bytes_.at(x).levels.scale : 1;
    std::vector<double> scales = numbers(*scale, columns);
    std::vector<double> shifts = numbers(bias, columns);
    for (int64_t column = 0; column < columns; ++column) {
      shifts[column] *= scales[column];
      scales[column] /= input_scale;
    }
    const ValueId matrix =
        add(computed_constant({ElementType::kFloat32, stored.shape}, dfp::Dequantize{{.axis = -1}},
                              {model_.values[weights], constant(ElementType::kFloat32, {columns}, scales),
                               constant(stored.element, {columns}, numbers(zero_points, columns))}));
    const ValueId real = floats_like(x);
    const ValueId result = layer.nodes[2].outputs[0];
    const auto* integer = product.op.as<dfp::IntegerConv>();
    layer.nodes[0] = {dfp::Dequantize{},
                      {x, add(constant(ElementType::kFloat32, {}, {&input_scale, 1})), zero_point},
                      {real},
                      {},
                      product.origins};
    layer.nodes[1] = {integer != nullptr ? dfp::Op(integer->conv) : dfp::Op(dfp::MatMul()),
                      {real, matrix},
                      {bias != kNoValue ? floats_like(result) : result},
                      {},
                      product.origins};
    layer.nodes[2].op = dfp::Binary{dfp::BinaryFunction::kAdd};
    layer.nodes[2].inputs = {layer.nodes[1].outputs[0], add(constant(ElementType::kFloat32, {columns}, shifts))};
    if (bias == kNoValue) layer.nodes.erase(layer.nodes.begin() + 2);
    layer.was_integer = true;
  }

  // The bytes that something reads as such, and their relatives. An integer layer is faster with bytes on both sides.
  std::set<ValueId> needed_bytes(std::vector<Layer>& layers, const std::vector<ValueId>& results) const {
    std::vector<ValueId> pending = results;
    for (Layer& layer : layers) {
      for (Node& node : layer.nodes) {
        const auto may_go = [&](ValueId id) {
          return bytes_.contains(id) && (bytes_.at(id).is_optional || !layer.is_integer());
        };
        // Without a group's last node, the others' values would be out of reach.
        const bool undoes = node.op.as<dfp::Dequantize>() && may_go(node.inputs[0]) &&
                            levels_of(node) == bytes_.at(node.inputs[0]).levels &&
                            (layer.nodes.size() == 1 || &node != &layer.nodes.back());
        const bool makes_bytes = !node.outputs.empty() && bytes_.contains(node.outputs[0]);
        if (makes_bytes && !may_go(node.outputs[0])) pending.push_back(node.outputs[0]);
        size_t passed = undoes ? 1 : makes_bytes ? picked_operands(node) : 0;
        for_each_use(node, [&](ValueId id) { passed > 0 ? void(--passed) : pending.push_back(id); });
      }
    }
    std::set<ValueId> needed;
    while (!pending.empty()) {
      const auto found = bytes_.find(pending.back());
      pending.pop_back();
      if (found == bytes_.end() || !needed.insert(found->first).second) continue;
      pending.insert(pending.end(), found->second.relatives.begin(), found->second.relatives.end());
    }
    return needed;
  }

  // Bytes that are not needed stay floats. Their `quantize` becomes a `snap`, or goes if it is optional.
  void keep_floats(std::vector<Layer>& layers, std::vector<ValueId>& results) {
    const std::set<ValueId> needed = needed_bytes(layers, results);
    std::map<ValueId, ValueId> floats;  // What stands for the bytes, and for each `dequantize` of them.
    const auto rename = [&](ValueId& id) { id = floats.contains(id) ? floats.at(id) : id; };
    for (Layer& layer : layers) {
      for (Node& node : std::exchange(layer.nodes, {})) {
        const bool undoes = node.op.as<dfp::Dequantize>() && floats.contains(node.inputs[0]);
        for_each_use(node, rename);
        const auto made =
            node.outputs.empty() || needed.contains(node.outputs[0]) ? bytes_.end() : bytes_.find(node.outputs[0]);
        const bool rounds = made != bytes_.end() && node.op.as<dfp::Quantize>();
        if (undoes || (rounds && made->second.is_optional)) {
          floats.emplace(node.outputs[0], node.inputs[0]);
          continue;
        }
        if (rounds) {
          node.op =
              dfp::snap_like(type_of(made->first).element, made->second.levels.scale, made->second.levels.zero_point);
          node.inputs.resize(1);
        }
        for (ValueId& id : node.outputs) {
          if (made != bytes_.end()) id = floats.emplace(id, floats_like(id)).first->second;
        }
        layer.nodes.push_back(std::move(node));
      }
    }
    std::for_each(results.begin(), results.end(), rename);
  }

  // The float kernels take no conversions, so those stand before and after the group.
  void emit(Layer layer, dfp::Region& region) {
    std::vector<Node> group;
    std::optional<Node> after;
    for (Node& node : layer.nodes) {
      const bool is_independent =
          layer.was_integer && std::none_of(group.begin(), group.end(), [&](const Node& member) {
            return std::find_first_of(node.inputs.begin(), node.inputs.end(), member.outputs.begin(),
                                      member.outputs.end()) != node.inputs.end();
          });
      const bool is_last = &node == &layer.nodes.back();
      if (node.op.as<dfp::Dequantize>() && is_independent && !is_last) {
        region.nodes.push_back(std::move(node));
      } else if (layer.was_integer && node.op.as<dfp::Quantize>() && is_last && !group.empty() &&
                 node.inputs[0] == group.back().outputs[0]) {
        after = std::move(node);
      } else {
        group.push_back(std::move(node));
      }
    }
    if (group.size() == 1) {
      region.nodes.push_back(std::move(group[0]));
    } else if (!group.empty()) {
      Node fused{dfp::Fused{}, {}, group.back().outputs};
      for (ValueId& id : group.back().outputs) id = add({{type_of(id)}});
      fused.regions.push_back({.results = group.back().outputs});
      fused.regions[0].nodes = std::move(group);
      region.nodes.push_back(std::move(fused));
    }
    if (after) region.nodes.push_back(std::move(*after));
  }

  dfp::Model& model_;
  const std::function<bool(const Node&)>& prefers_floats_;
  std::map<ValueId, Bytes> bytes_;
};

}  // namespace

void use_float_products(dfp::Model& model, const std::function<bool(const Node&)>& prefers_floats) {
  Rewriter(model, prefers_floats).rewrite(model.body);
}

}  // namespace mxflow::runtime
