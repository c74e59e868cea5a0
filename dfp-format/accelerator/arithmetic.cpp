// Rewriting a partition's graph so that a float32 device computes what the accelerator would.
#include "dfp-format/accelerator/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "dfp-format/accelerator/balancing.h"
#include "dfp-format/accelerator/chip.h"
#include "dfp-format/accelerator/support.h"
#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/graph/fusion.h"
#include "dfp-format/graph/rewriting.h"

namespace mxflow::mxa {
namespace {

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

std::vector<ir::Node*> layers_of(ir::Graph& graph) {
  std::vector<ir::Node*> layers;
  for (ir::Node& node : graph.body().nodes()) {
    if (!node.as<dfp::Dequantize>()) layers.push_back(&node);
  }
  return layers;
}

void quantize_weights(ir::Graph& graph, ir::Node& layer, int bits) {
  ir::Node& head = ir::head_of(layer);
  const dfp::TensorPtr source = head.input(1)->load();
  Tensor scales = choose_scales(*source, bits);
  const Tensor whole = balanced_levels(*source, scales.elements<float>(), static_cast<float>(largest_weight(bits)));
  Tensor levels(bits == 16 ? ElementType::kInt16 : ElementType::kInt8, source->shape());
  const auto keep = [](float level, float /*scale*/) { return level; };
  if (bits == 16) {
    by_channel(whole.elements<float>(), scales, levels.elements<int16_t>(), keep);
  } else {
    by_channel(whole.elements<float>(), scales, levels.elements<int8_t>(), keep);
  }
  const ir::Values operands{graph.add_constant(dfp::share(std::move(levels))),
                            graph.add_constant(dfp::share(std::move(scales)))};
  ir::Node* node = ir::add_before(layer, dfp::Dequantize{{.axis = -1}}, operands);
  node->origins.clear();
  head.set_input(1, node->output());
}

void expand_weights(ir::Graph& graph, std::span<const int> bits) {
  std::map<const ir::Value*, int> fewest_bits;
  const std::vector<ir::Node*> layers = layers_of(graph);
  for (size_t index = 0; index < layers.size(); ++index) {
    const ir::Node& head = ir::head_of(*layers[index]);
    if (!has_weights(head.op())) continue;
    int& fewest = fewest_bits.try_emplace(head.input(1), bits[index]).first->second;
    fewest = std::min(fewest, bits[index]);
  }
  ir::walk(graph.body(), [&](ir::Node& node) {
    if (!node.as<dfp::Dequantize>()) return;
    const dfp::TensorType& type = node.input(0)->type();
    const int width = fewest_bits[node.output()];
    if (!(node.op() == dfp::Dequantize{{.axis = -1}}) || node.input_count() > 2 || !is_weight_width(width) ||
        type.element != (width == 16 ? ElementType::kInt16 : ElementType::kInt8) || type.rank() < 2 ||
        node.input(1)->type() != dfp::TensorType{ElementType::kFloat32, dfp::Dims{type.dim(-1)}}) {
      invalid("weights must be signed integers of their layer's bits, with one scale for each output channel");
    }
    const auto read = [width, levels = node.input(0)->loader(), scales = node.input(1)->loader()] {
      return dequantize(*levels(), *scales(), width);
    };
    node.output()->replace_uses_with(graph.add_constant(node.output()->type(), read));
    graph.body().erase(&node);
  });
}

void round_feature_maps(ir::Graph& graph) {
  const auto round = [&](const ir::Values& values, ir::Node* before, const std::vector<dfp::Origin>& origins) {
    for (ir::Value* exact : values) {
      ir::Node* node = graph.body().insert(std::make_unique<ir::Node>(dfp::RoundGroups{}, ir::Values{exact}), before);
      node->origins = origins;
      exact->replace_uses_with(node->output());
      node->set_input(0, exact);
    }
  };
  const std::vector<ir::Node*> layers = layers_of(graph);
  round(graph.body().arguments(), layers.empty() ? nullptr : &graph.body().nodes().front(), {});
  for (ir::Node* layer : layers) round(layer->outputs(), layer->next(), layer->origins);
}

}  // namespace mxflow::mxa
