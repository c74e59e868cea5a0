// The layers that have float32 weights, and those weights in fewer bits.
#include "compiler/precision/weights.h"

#include <algorithm>
#include <cmath>

#include "compiler/passes/rewriting.h"
#include "compiler/precision/blocks.h"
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

bool is_half(Precision precision) { return precision == Precision::kFp16 || precision == Precision::kBf16; }
bool has_blocks(Precision precision) { return precision == Precision::kInt8Weights || precision == Precision::kInt4; }

size_t weights_index(const ir::Node& layer) { return layer.as<dfp::Gather>() ? 0 : 1; }

bool is_layer(const ir::Node& node, Precision precision) {
  const ir::Value* weights = node.input(weights_index(node));
  if (weights == nullptr || weights->constant() == nullptr) return false;
  const dfp::TensorType& type = weights->type();
  if (type.element != ElementType::kFloat32 || type.rank() < 2 || type.element_count() == 0) return false;
  if (const auto* gather = node.as<dfp::Gather>()) {
    const bool picks_rows = type.rank() == 2 && dfp::normalize_axis(gather->axis, 2) == 0;
    return type.element_count() >= kLeastTableElements && (is_half(precision) || (has_blocks(precision) && picks_rows));
  }
  if (node.as<dfp::GatherColumns>()) return precision != Precision::kInt8;
  return node.as<dfp::Conv>() || node.as<dfp::ConvTranspose>() || node.as<dfp::MatMul>() || node.as<dfp::Recurrence>();
}

template <class Half>
NarrowWeights to_half(const Tensor& weights, ElementType type) {
  Tensor halves(type, weights.shape());
  Half* target = halves.elements<Half>().data();
  RoundingError error;
  for (const double weight : weights.elements<float>()) {
    const auto rounded = static_cast<double>(*target++ = Half(weight));
    if (!std::isfinite(weight)) continue;
    if (std::isinf(rounded)) return {.fault = fmt::format("a weight of {:.3g} overflows 16 bits", weight)};
    error.add(weight, rounded);
  }
  if (type == ElementType::kFloat16 && error.share() > kMostHalfError) {
    return {.fault = "its weights are too small for half"};
  }
  return {.values = dfp::share(std::move(halves)), .error = error.share()};
}

NarrowWeights to_bytes(const Tensor& weights) {
  const std::span<const float> source = weights.elements<float>();
  const int64_t channels = weights.shape().back();
  Tensor scales(ElementType::kFloat32, dfp::Ints{channels});
  const std::span<float> steps = scales.elements<float>();
  std::ranges::fill(steps, std::numeric_limits<float>::min());
  for (size_t row = 0; row < source.size(); row += channels) {
    for (int64_t c = 0; c < channels; ++c) steps[c] = std::max(steps[c], std::abs(source[row + c]) / INT8_MAX);
  }
  Tensor bytes(ElementType::kInt8, weights.shape());
  int8_t* target = bytes.elements<int8_t>().data();
  RoundingError error;
  for (size_t row = 0; row < source.size(); row += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      *target = static_cast<int8_t>(std::lrint(source[row + c] / steps[c]));
      error.add(source[row + c], double{steps[c]} * *target++);
    }
  }
  // A channel of zeros takes any scale, and the least would make slow subnormals.
  for (float& step : steps) step = step == std::numeric_limits<float>::min() ? 0 : step;
  return {.values = dfp::share(std::move(bytes)), .scales = dfp::share(std::move(scales)), .error = error.share()};
}

// A matrix product's bias is the list that is added to it. A layer without one gets none, as that would be a further
// step.
void shift_bias(ir::Graph& graph, ir::Node& layer, std::vector<double> shift) {
  ir::Node* owner = layer.as<dfp::Conv>() ? &layer : layer.output()->only_user();
  if (owner == nullptr || (owner != &layer && !(owner->op() == dfp::Binary{dfp::BinaryFunction::kAdd}))) return;
  const size_t index = owner == &layer ? 2 : owner->input(0) == layer.output() ? 1 : 0;
  const ir::Value* bias = owner->input(index);
  if (bias == nullptr || bias->constant() == nullptr || bias->type().rank() == 0 ||
      bias->type().element_count() != std::ssize(shift) || bias->type().dim(-1) != dfp::Dim(std::ssize(shift))) {
    return;
  }
  for (size_t c = 0; c < shift.size(); ++c) shift[c] += bias->constant()->elements<float>()[c];
  owner->set_input(
      index,
      graph.add_constant(dfp::share(dfp::tensor_from_doubles(ElementType::kFloat32, bias->type().sizes(), shift))));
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
  if (precision == Precision::kFp16) return to_half<dfp::Float16>(weights, ElementType::kFloat16);
  if (precision == Precision::kBf16) return to_half<dfp::Bfloat16>(weights, ElementType::kBfloat16);
  if (!std::ranges::all_of(weights.elements<float>(), [](float weight) { return std::isfinite(weight); })) {
    return {.fault = "a weight is NaN or infinite"};
  }
  if (!has_blocks(precision) || weights.shape().size() > 2 || layer.as<dfp::Recurrence>()) return to_bytes(weights);
  RoundingError error;
  ir::BlockedMatrix blocks =
      to_blocks(weights, layer.as<dfp::Gather>() ? 1 : 0, precision == Precision::kInt4 ? 4 : 8, error);
  return {.blocks = std::move(blocks), .error = error.share()};
}

void use_weights(ir::Graph& graph, ir::Node& layer, const NarrowWeights& weights) {
  ir::Builder builder(graph, layer);
  if (const std::optional<ir::BlockedMatrix>& blocks = weights.blocks) {
    const dfp::Op op =
        layer.as<dfp::MatMul>() ? dfp::Op(dfp::PackedMatMul{blocks->format}) : dfp::PackedGather{blocks->format};
    return passes::replace(layer,
                           builder.add(op, blocks->operands_after(layer.input(1 - weights_index(layer)), graph)));
  }
  ir::Value* narrow = graph.add_constant(weights.values);
  if (layer.as<dfp::Gather>()) {
    passes::replace(layer, builder.cast(builder.add(layer.op(), {narrow, layer.input(1)}), ElementType::kFloat32));
  } else if (weights.scales) {
    layer.set_input(1, builder.add(dfp::Dequantize{{.axis = -1}}, {narrow, graph.add_constant(weights.scales)}));
    if (!weights.shift.empty()) shift_bias(graph, layer, weights.shift);
  } else {
    layer.set_input(1, builder.cast(narrow, ElementType::kFloat32));
  }
}

void allow_narrow_arithmetic(ir::Graph& graph) {
  ir::walk(graph.body(), [](ir::Node& node) {
    if (const auto* product = node.as<dfp::PackedMatMul>()) {
      ir::replace(node, ir::add_before(node, dfp::PackedMatMul{product->matrix, true}, node.inputs())->output());
    } else if (node.as<dfp::MatMul>() && ir::made_by<dfp::Cast>(node.input(1)) != nullptr) {
      const ir::Value* stored = node.input(1)->producer()->input(0);
      if (!stored->is_constant() || stored->type().element != ElementType::kBfloat16) return;
      ir::replace(node, ir::add_before(node, dfp::MatMul{true}, node.inputs())->output());
    }
  });
}

}  // namespace mxflow::precision
