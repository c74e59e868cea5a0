// The layers that have float32 weights, and those weights in fewer bits.
#include "compiler/precision/weights.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/rewriting.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/core/ops/recurrent.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::precision {
namespace {

// A smaller table is more likely exact data, such as anchors, than embeddings.
constexpr int64_t kLeastTableElements = 1 << 16;
// Rounding to half costs at most 2^-11, unless the weights are too small for it.
constexpr double kMostHalfError = 0x1p-10;

size_t weights_index(const ir::Node& layer) { return layer.as<dfp::Gather>() ? 0 : 1; }

bool is_layer(const ir::Node& node, Precision precision) {
  const ir::Value* weights = node.input(weights_index(node));
  if (weights == nullptr || weights->constant() == nullptr) return false;
  const dfp::TensorType& type = weights->type();
  if (type.element != ElementType::kFloat32 || type.rank() < 2 || type.element_count() == 0) return false;
  if (node.as<dfp::Gather>()) return precision == Precision::kFp16 && type.element_count() >= kLeastTableElements;
  return node.as<dfp::Conv>() || node.as<dfp::ConvTranspose>() || node.as<dfp::MatMul>() || node.as<dfp::Recurrence>();
}

NarrowWeights to_half(const Tensor& weights) {
  Tensor halves(ElementType::kFloat16, weights.shape());
  dfp::Float16* target = halves.elements<dfp::Float16>().data();
  double noise = 0;
  double signal = 0;
  for (const double weight : weights.elements<float>()) {
    const auto rounded = static_cast<double>(*target++ = dfp::Float16(weight));
    if (!std::isfinite(weight)) continue;
    if (std::isinf(rounded)) return {.fault = fmt::format("a weight of {:.3g} overflows half", weight)};
    noise += (rounded - weight) * (rounded - weight);
    signal += weight * weight;
  }
  if (noise > kMostHalfError * kMostHalfError * signal) return {.fault = "its weights are too small for half"};
  return {dfp::share(std::move(halves))};
}

NarrowWeights to_bytes(const Tensor& weights) {
  const std::span<const float> source = weights.elements<float>();
  if (!std::ranges::all_of(source, [](float weight) { return std::isfinite(weight); })) {
    return {.fault = "a weight is NaN or infinite"};
  }
  const int64_t channels = weights.shape().back();
  Tensor scales(ElementType::kFloat32, dfp::Ints{channels});
  const std::span<float> steps = scales.elements<float>();
  std::ranges::fill(steps, std::numeric_limits<float>::min());
  for (size_t row = 0; row < source.size(); row += channels) {
    for (int64_t c = 0; c < channels; ++c) steps[c] = std::max(steps[c], std::abs(source[row + c]) / INT8_MAX);
  }
  Tensor bytes(ElementType::kInt8, weights.shape());
  int8_t* target = bytes.elements<int8_t>().data();
  for (size_t row = 0; row < source.size(); row += channels) {
    for (int64_t c = 0; c < channels; ++c) *target++ = static_cast<int8_t>(std::lrint(source[row + c] / steps[c]));
  }
  // A channel of zeros takes any scale, and the least would make slow subnormals.
  for (float& step : steps) step = step == std::numeric_limits<float>::min() ? 0 : step;
  return {dfp::share(std::move(bytes)), dfp::share(std::move(scales))};
}

}  // namespace

ir::Graph with_float32_weights(ir::Graph graph) {
  ir::walk(graph.body(), [&](ir::Node& node) {
    const auto* cast = node.as<dfp::Cast>();
    if (cast == nullptr || cast->to != ElementType::kFloat32) return;
    const ir::Value& narrow = *node.input(0);
    if (!narrow.is_constant() || !dfp::is_half(narrow.type().element)) return;
    ir::replace(node, graph.add_constant(runtime::reference::evaluate(node.op(), std::array{narrow.load()})[0]));
  });
  return graph;
}

std::vector<ir::Node*> layers_of(ir::Graph& graph, Precision precision) {
  std::vector<ir::Node*> layers;
  ir::walk(graph.body(), [&](ir::Node& node) {
    if (is_layer(node, precision)) layers.push_back(&node);
  });
  return layers;
}

NarrowWeights narrow_weights(const ir::Node& layer, Precision precision) {
  const Tensor& weights = *layer.input(weights_index(layer))->constant();
  return precision == Precision::kFp16 ? to_half(weights) : to_bytes(weights);
}

void use_weights(ir::Graph& graph, ir::Node& layer, const NarrowWeights& weights) {
  ir::Builder builder(graph, layer);
  ir::Value* narrow = graph.add_constant(weights.values);
  if (layer.as<dfp::Gather>()) {
    passes::replace(layer, builder.cast(builder.add(layer.op(), {narrow, layer.input(1)}), ElementType::kFloat32));
  } else if (weights.scales) {
    layer.set_input(1, builder.add(dfp::Dequantize{{.axis = -1}}, {narrow, graph.add_constant(weights.scales)}));
  } else {
    layer.set_input(1, builder.cast(narrow, ElementType::kFloat32));
  }
}

}  // namespace mxflow::precision
