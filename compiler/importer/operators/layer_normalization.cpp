// Importing layer, RMS, instance and group normalisation, and ONNX Runtime's fusions around them.
#include "compiler/importer/operators/layer_normalization.h"

#include <functional>

#include "compiler/importer/data_type.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/normalization.h"
#include "dfp-format/core/ops/quantization.h"

namespace mxflow::importer {
namespace {

constexpr float kEpsilon = 1e-5F;
constexpr float kFusedEpsilon = 1e-12F;

// The type of the statistics that a node gives out. They are computed in float32 or better, whatever it says.
ElementType stash_type(NodeContext& node) {
  const ElementType type = element_type(node.integer("stash_type", 1));
  if (!dfp::is_float(type)) invalid("attribute 'stash_type' must be a floating-point type, not {}", name_of(type));
  return type;
}

// The mean and the inverse of the deviation, with the normalised axes kept at size 1.
std::pair<Value*, Value*> statistics(NodeContext& node, const dfp::LayerNorm& norm, Value* x, ElementType type) {
  Ints last_axes = dfp::first_axes(norm.axis < 0 ? -std::max<int64_t>(norm.axis, -dfp::kMaxRank) : 0);
  for (int64_t& axis : last_axes) axis = -1 - axis;
  Value* axes = norm.axis < 0 ? node.ints(last_axes) : node.axes_from(x, norm.axis);
  const dfp::Reduce average{.function = dfp::ReduceFunction::kMean, .keep_dims = true};
  x = widen(node, x);
  Value* mean = norm.rms ? nullptr : node.add(average, {x, axes});
  Value* deviation = norm.rms ? x : node.minus(x, mean);
  Value* variance = node.add(average, {node.times(deviation, deviation), axes});
  if (norm.rms) mean = node.expand(node.like(x, 0), node.shape(variance));
  Value* root = node.unary(dfp::UnaryFunction::kSqrt, node.plus(variance, node.like(x, norm.epsilon)));
  return {node.cast(mean, type), node.cast(node.over(node.like(x, 1), root), type)};
}

// Sets the first output, which has the scale's element type even if x has another.
dfp::LayerNorm normalize_input(NodeContext& node, bool rms) {
  const dfp::LayerNorm norm{node.integer("axis", -1), node.real("epsilon", kEpsilon), rms};
  ir::Values operands{as_float(node.input(0)), as_float(node.input(1))};
  if (Value* bias = rms ? nullptr : node.optional_input(2)) {
    require_same_element(operands[1], bias);
    operands.push_back(bias);
  }
  const ElementType given = operands[0]->type().element;
  const ElementType wanted = operands[1]->type().element;
  if (given != wanted) {
    const bool is_double = given == ElementType::kFloat64 || wanted == ElementType::kFloat64;
    for (Value*& operand : operands) {
      operand = node.cast(operand, is_double ? ElementType::kFloat64 : ElementType::kFloat32);
    }
  }
  node.set_output(node.cast(node.add(norm, operands), wanted));
  return norm;
}

// Before opset 17 it is ONNX Runtime's own, which lets the parameters have another type than x.
void import_layer_normalization(NodeContext& node) {
  if (node.opset() >= 17) require_same_element(node.input(0), node.input(1));
  const ElementType stash = stash_type(node);
  const dfp::LayerNorm norm = normalize_input(node, false);
  if (!node.wants_output(1) && !node.wants_output(2)) return;
  const auto [mean, inverse_deviation] = statistics(node, norm, node.input(0), stash);
  node.set_output(1, mean);
  node.set_output(2, inverse_deviation);
}

void import_rms_normalization(NodeContext& node) {
  stash_type(node);
  normalize_input(node, true);
}

void import_simplified_layer_normalization(NodeContext& node) {
  const ElementType stash = stash_type(node);
  const dfp::LayerNorm norm = normalize_input(node, true);
  if (node.wants_output(1)) node.set_output(1, statistics(node, norm, node.input(0), stash).second);
}

void import_instance_normalization(NodeContext& node) {
  Value* x = node.input(0);
  if (x->type().has_rank() && x->type().rank() < 3) {
    invalid("needs an input of rank 3 or more, not {}", to_string(x->type()));
  }
  Value* scale = along_channels(node, list_along(node, node.input(1), x, 1, "the scale"), x);
  Value* bias = along_channels(node, list_along(node, node.input(2), x, 1, "the bias"), x);
  node.set_output(node.add(dfp::LayerNorm{2, node.real("epsilon", kEpsilon)}, {x, scale, bias}));
}

// The parameters have an entry for each group before opset 21, and for each channel from then on.
void import_group_normalization(NodeContext& node) {
  Value* x = node.input(0);
  const auto groups = node.require<int64_t>("num_groups");
  if (node.opset() >= 21) stash_type(node);
  Value* grouped = as_batch_of_channels(node, x);
  const dfp::Dim channels = x->type().dim(1);
  if (groups < 1 || (channels.is_number() && channels.number() % groups != 0)) {
    invalid("the channels of {} do not divide into {} groups", to_string(x->type()), groups);
  }
  Value* count = node.ints({groups});
  grouped =
      node.reshape_to(grouped, {node.size(x, 0), count, node.over(node.size(x, 1), count), node.size(grouped, 2)});
  const auto parameter = [&](size_t index, std::string_view role) {
    return node.reshape(list_along(node, node.input(index), node.opset() >= 21 ? x : grouped, 1, role),
                        {groups, -1, 1});
  };
  const dfp::LayerNorm norm{2, node.real("epsilon", kEpsilon)};
  Value* result = node.add(norm, {grouped, parameter(1, "the scale"), parameter(2, "the bias")});
  node.set_output(node.reshape_to(result, {node.shape(x)}));
}

// A fusion's parameter for the last axis of its widened `sum`, or null if it is absent. It must have `typed`'s type.
Value* hidden_parameter(NodeContext& node, Value* given, const Value* typed, Value* sum, std::string_view role) {
  if (given == nullptr) return nullptr;
  require_same_element(typed, given);
  return list_along(node, widen(node, given), sum, -1, role);
}

template <bool kRms>
void import_skip_normalization(NodeContext& node) {
  Value* x = as_float(node.input(0));
  require_same_element(x, node.input(1));
  Value* sum = widen(node, x);
  sum = node.plus(sum, broadcast_onto(node, widen(node, node.input(1)), sum));
  if (Value* bias = hidden_parameter(node, node.optional_input(kRms ? 3 : 4), x, sum, "the bias")) {
    sum = node.plus(sum, bias);
  }
  ir::Values operands{sum, hidden_parameter(node, node.input(2), x, sum, "gamma")};
  if (Value* beta = kRms ? nullptr : hidden_parameter(node, node.optional_input(3), x, sum, "beta")) {
    operands.push_back(beta);
  }
  const dfp::LayerNorm norm{-1, node.real("epsilon", kFusedEpsilon), kRms};
  set_narrowed_output(node, node.add(norm, operands));
  if (node.wants_output(1) || node.wants_output(2)) {
    const auto [mean, inverse_deviation] = statistics(node, norm, sum, ElementType::kFloat32);
    node.set_output(1, mean);
    node.set_output(2, inverse_deviation);
  }
  if (node.wants_output(3)) node.set_output(3, node.cast(sum, x->type().element));
}

Value* as_matrix(Value* x, std::string_view role) {
  if (x->type().has_rank() && x->type().rank() != 2) invalid("{} must be a matrix, not {}", role, to_string(x->type()));
  return x;
}

// The parameters are the inputs 2 to 6. `decode` turns elements of the one at an index into floats.
Value* embed(NodeContext& node, Value* positions, const std::function<Value*(Value*, size_t)>& decode,
             ElementType result_type) {
  Value* ids = as_matrix(node.input(0), "input_ids");
  const auto look_up = [&](size_t index, Value* rows) {
    require_same_element(node.input(2), as_matrix(node.input(index), "an embedding"));
    rows = provided(node, rows, node.less_or_equal(node.like(rows, 0), rows), "an id is negative");
    return decode(node.gather(node.input(index), rows), index);
  };
  positions = positions != nullptr ? broadcast_onto(node, positions, ids) : node.iota(node.size(ids, 1));
  Value* sum = look_up(2, ids);
  sum = node.plus(sum, broadcast_onto(node, look_up(3, positions), sum));
  if (node.optional_input(1) != nullptr || node.optional_input(4) != nullptr) {
    sum = node.plus(sum, broadcast_onto(node, look_up(4, node.input(1)), sum));
  }
  const auto parameter = [&](size_t index, std::string_view role) {
    require_same_element(node.input(2), node.input(index));
    return list_along(node, decode(node.input(index), index), sum, -1, role);
  };
  const dfp::LayerNorm norm{-1, node.real("epsilon", kFusedEpsilon)};
  node.set_output(node.cast(node.add(norm, {sum, parameter(5, "gamma"), parameter(6, "beta")}), result_type));

  // Each sequence's count of words, or zeros without a mask.
  if (Value* mask = node.optional_input(7)) {
    Value* is_word = node.equal(without_broadcasting(node, ids, mask).second, node.like(mask, 1));
    node.set_output(1, node.reduce(dfp::ReduceFunction::kSum, node.cast(is_word, ElementType::kInt32), {1}));
  } else {
    node.set_output(1, node.expand(node.scalar(ElementType::kInt32, 0), node.size(ids, 0)));
  }
  return sum;
}

void import_embed_layer_normalization(NodeContext& node) {
  node.flag("mask_index_type");  // It only tells whether the second output exists.
  const ElementType type = as_float(node.input(2))->type().element;
  Value* sum = embed(node, node.optional_input(8), [&](Value* x, size_t) { return widen(node, x); }, type);
  node.set_output(2, node.cast(sum, type));
}

// The five parameters have their scales from input 8 on, and their zero points from input 13 on.
void import_quantized_embed_layer_normalization(NodeContext& node) {
  const auto decode = [&](Value* x, size_t index) {
    return node.add(dfp::Dequantize{}, {x, as_scalar(node, node.input(index + 6), "a scale"),
                                        as_scalar(node, node.input(index + 11), "a zero point")});
  };
  embed(node, nullptr, decode, node.input(8)->type().element);
}

}  // namespace

OnnxOperators layer_normalization_operators() {
  return {
      {"GroupNormalization", import_group_normalization, 18},
      {"InstanceNormalization", import_instance_normalization},
      {"LayerNormalization", import_layer_normalization},
      {"RMSNormalization", import_rms_normalization, 23},
      {"SimplifiedLayerNormalization", import_simplified_layer_normalization},
      {"com.microsoft.EmbedLayerNormalization", import_embed_layer_normalization},
      {"com.microsoft.QEmbedLayerNormalization", import_quantized_embed_layer_normalization},
      {"com.microsoft.SkipLayerNormalization", import_skip_normalization<false>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", import_skip_normalization<true>},
  };
}

}  // namespace mxflow::importer
