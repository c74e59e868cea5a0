// Rewriting a partition's graph so that a float32 device computes what the accelerator would.
#include "dfp-format/accelerator/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::mxa {
namespace {

dfp::ValueId add_value(dfp::Model& graph, dfp::Fact fact) {
  graph.values.push_back({std::move(fact)});
  return graph.values.size() - 1;
}

// Adding 1.5 * 2^23 rounds to the nearest integer, without a call.
float to_level(float weight, float scale, float largest) {
  constexpr float kRounder = 12582912.0F;
  return (std::min(std::max(weight / scale, -largest), largest) + kRounder) - kRounder;
}

// With few levels, clipping a channel's largest weights can cost less than the coarser steps that they would force.
void clip_scales(std::span<const float> weights, std::span<float> scales, float largest) {
  const std::vector<float> full(scales.begin(), scales.end());
  std::vector<double> least(scales.size(), std::numeric_limits<double>::infinity());
  for (const float share : {1.0F, 0.9F, 0.8F, 0.7F, 0.6F}) {
    std::vector<double> errors(scales.size());
    for (size_t row = 0; row < weights.size(); row += scales.size()) {
      for (size_t channel = 0; channel < scales.size(); ++channel) {
        const float scale = share * full[channel];
        const double error = weights[row + channel] - scale * to_level(weights[row + channel], scale, largest);
        errors[channel] += error * error;
      }
    }
    for (size_t channel = 0; channel < scales.size(); ++channel) {
      if (errors[channel] >= least[channel]) continue;
      least[channel] = errors[channel];
      scales[channel] = share * full[channel];
    }
  }
}

Tensor choose_scales(const Tensor& tensor, int bits) {
  const std::span<const float> weights = tensor.elements<float>();
  Tensor result(ElementType::kFloat32, dfp::Ints{tensor.shape().back()});
  const std::span<float> scales = result.elements<float>();
  std::fill(scales.begin(), scales.end(), 0.0F);
  for (size_t row = 0; row < weights.size(); row += scales.size()) {
    for (size_t channel = 0; channel < scales.size(); ++channel) {
      scales[channel] = std::max(scales[channel], std::abs(weights[row + channel]));
    }
  }
  const auto largest = static_cast<float>(largest_weight(bits));
  for (float& scale : scales) scale = std::max(scale / largest, std::numeric_limits<float>::min());
  if (bits == 4) clip_scales(weights, scales, largest);
  return result;
}

// Writes `convert(from[i], the scale of i's channel)` to each to[i].
template <class From, class To, class Convert>
void by_channel(std::span<const From> from, const Tensor& scales, std::span<To> to, const Convert& convert) {
  const std::span<const float> each = scales.elements<float>();
  for (size_t row = 0; row < from.size(); row += each.size()) {
    for (size_t channel = 0; channel < each.size(); ++channel) {
      to[row + channel] = static_cast<To>(convert(static_cast<float>(from[row + channel]), each[channel]));
    }
  }
}

dfp::TensorPtr dequantize(const Tensor& levels, const Tensor& scales, int bits) {
  Tensor weights(ElementType::kFloat32, levels.shape());
  float highest = 0;
  const auto convert = [&](float level, float scale) {
    highest = std::max(highest, std::abs(level));
    return level * scale;
  };
  if (levels.type() == ElementType::kInt8) {
    by_channel(levels.elements<int8_t>(), scales, weights.elements<float>(), convert);
  } else {
    by_channel(levels.elements<int16_t>(), scales, weights.elements<float>(), convert);
  }
  if (highest > static_cast<float>(largest_weight(bits))) invalid("a layer's weights need more than its {} bits", bits);
  return dfp::share(std::move(weights));
}

}  // namespace

void quantize_weights(dfp::Model& graph, dfp::ValueId weights, int bits) {
  const dfp::TensorPtr source = graph.values[weights].load();
  Tensor scales = choose_scales(*source, bits);
  Tensor levels(bits == 16 ? ElementType::kInt16 : ElementType::kInt8, source->shape());
  const auto convert = [largest = static_cast<float>(largest_weight(bits))](float weight, float scale) {
    return to_level(weight, scale, largest);
  };
  if (bits == 16) {
    by_channel(source->elements<float>(), scales, levels.elements<int16_t>(), convert);
  } else {
    by_channel(source->elements<float>(), scales, levels.elements<int8_t>(), convert);
  }
  graph.values[weights] = {{dfp::TensorType::of(*source)}};
  const dfp::ValueId stored = add_value(graph, dfp::Fact::of(dfp::share(std::move(levels))));
  const dfp::ValueId scale = add_value(graph, dfp::Fact::of(dfp::share(std::move(scales))));
  graph.body.nodes.insert(graph.body.nodes.begin(), {dfp::Dequantize{{.axis = -1}}, {stored, scale}, {weights}});
}

void expand_weights(dfp::Model& graph, const std::function<int(dfp::ValueId)>& bits_of) {
  const auto is_dequantize = [](const dfp::Node& node) { return node.op.as<dfp::Dequantize>() != nullptr; };
  for (const dfp::Node& node : graph.body.nodes) {
    if (!is_dequantize(node)) continue;
    const dfp::Value& levels = graph.values[node.inputs[0]];
    const dfp::Value& scales = graph.values[node.inputs[1]];
    const dfp::TensorType& type = levels.fact.type;
    const int bits = bits_of(node.outputs[0]);
    if (!(node.op == dfp::Dequantize{{.axis = -1}}) || node.inputs.size() > 2 || !is_weight_width(bits) ||
        type.element != (bits == 16 ? ElementType::kInt16 : ElementType::kInt8) || type.rank() < 2 ||
        scales.fact.type != dfp::TensorType{ElementType::kFloat32, dfp::Dims{type.dim(-1)}}) {
      invalid("weights must be signed integers of their layer's bits, with one scale for each output channel");
    }
    graph.values[node.outputs[0]].read = [=] { return dequantize(*levels.load(), *scales.load(), bits); };
  }
  std::erase_if(graph.body.nodes, is_dequantize);
}

void round_feature_maps(dfp::Model& graph) {
  std::vector<dfp::Node> nodes;
  // Gives each of the values a new id, and adds the nodes that make the old ones from those.
  const auto round = [&](std::vector<dfp::ValueId> ids, const std::vector<dfp::Origin>& origins) {
    for (dfp::ValueId& id : ids) {
      const dfp::ValueId exact = add_value(graph, graph.values[id].fact);
      nodes.push_back({dfp::RoundGroups{}, {exact}, {id}, {}, origins});
      id = exact;
    }
    return ids;
  };
  graph.body.arguments = round(graph.body.arguments, {});
  for (dfp::Node& node : graph.body.nodes) {
    const auto position = std::ssize(nodes);
    node.outputs = round(node.outputs, node.origins);
    nodes.insert(nodes.begin() + position, std::move(node));
  }
  graph.body.nodes = std::move(nodes);
}

}  // namespace mxflow::mxa
