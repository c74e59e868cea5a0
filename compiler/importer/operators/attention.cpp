// Importing scaled dot-product attention.
#include "compiler/importer/operators/attention.h"

#include <cmath>

#include "compiler/importer/data_type.h"
#include "compiler/importer/half_precision.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/ir/decomposition.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

struct Inputs {
  Sized queries;
  Sized keys;
  Sized values;
  bool is_packed = false;  // They came with their heads side by side, in rank 3.
};

bool has_packed_heads(NodeContext& node, bool heads_are_given) {
  for (const size_t index : {0, 1, 2}) {
    const dfp::TensorType& type = node.input(index)->type();
    if (type.has_rank()) return type.rank() == 3;
  }
  return heads_are_given && NodeContext::rank_of(node.input(0)) == 3;
}

Inputs read_inputs(NodeContext& node) {
  const Sizes sizes(node);
  const std::optional<int64_t> query_heads = find_heads(node, "q_num_heads");
  const std::optional<int64_t> key_heads = find_heads(node, "kv_num_heads");
  if (!has_packed_heads(node, query_heads && key_heads)) {
    const Sized q = sizes.require(node.input(0), "Q", {{}, query_heads ? *query_heads : Size(), {}, {}});
    const Sized k = sizes.require(node.input(1), "K", {q[0], key_heads ? *key_heads : Size(), {}, q[3]});
    const Sized v = sizes.require(node.input(2), "V", {k[0], k[1], k[2], {}});
    return {swap_heads(node, q), swap_heads(node, k), swap_heads(node, v)};
  }
  if (!query_heads || !key_heads) invalid("inputs of rank 3 need the attributes 'q_num_heads' and 'kv_num_heads'");
  const Sized q = split_heads(node, sizes.require_rank(node.input(0), "Q", 3), "Q", *query_heads);
  const Sized k = sizes.require(node.input(1), "K", {q[0], {}, sizes.product(*key_heads, q[3])});
  const Sized v = sizes.require(node.input(2), "V", {k[0], k[1], {}});
  return {q, split_heads(node, k, "K", *key_heads), split_heads(node, v, "V", *key_heads), true};
}

// From opset 24 on, a mask hides the keys that it is too short for. Before, its last axis broadcasts like the others.
Value* mask_bias(NodeContext& node, Value* mask, ElementType type, Size keys) {
  const Sizes sizes(node);
  if (!mask->type().has_rank() || mask->type().rank() == 0) {
    mask = node.expand(mask, node.slice(node.concat({sizes.list(keys), node.shape(mask)}), 0, -1, ir::kToTheEnd));
  }
  const bool is_bool = mask->type().element == ElementType::kBool;
  Value* bias = is_bool ? bias_from(node, mask, type, -HUGE_VAL) : node.cast(mask, type);
  if (!bias->type().has_rank()) {
    bias = node.expand(bias, node.ints({1, 1, 1, 1}));
  } else if (bias->type().rank() < 4) {
    bias = node.unsqueeze(bias, dfp::first_axes(4 - bias->type().rank()));
  }
  bias = sizes.require_rank(bias, "the mask", 4).value;
  return node.opset() < 24 || same(bias->type().dim(3), keys.dim) ? bias : lengthened(node, bias, sizes.list(keys));
}

Value* read_lengths(NodeContext& node, Value* lengths, Size batch) {
  if (lengths->type().element != ElementType::kInt64) {
    invalid("nonpad_kv_seqlen must be int64, not {}", name_of(lengths->type().element));
  }
  return Sizes(node).require(lengths, "nonpad_kv_seqlen", batch).value;
}

// A precision that is the inputs' own changes nothing, so 16-bit inputs keep their float32 intermediates.
std::optional<ElementType> other_softmax_precision(NodeContext& node, ElementType working) {
  const std::optional<int64_t> number = node.find<int64_t>("softmax_precision");
  const ElementType precision = number ? element_type(*number) : working;
  if (!dfp::is_float(precision)) invalid("softmax_precision must be a floating type, not {}", name_of(precision));
  return precision == working || precision == node.input(0)->type().element ? std::nullopt : std::optional(precision);
}

// The core operator keeps its scores to itself, and has one precision.
ir::SpeltAttention attend(NodeContext& node, const dfp::Attention& op, const ir::Values& operands) {
  const ElementType type = operands[0]->type().element;
  const std::optional<ElementType> precision = other_softmax_precision(node, type);
  Value* result = node.add(op, operands);  // Its rule checks the operands either way.
  if (!precision && !node.wants_output(3)) return {.result = result};
  const auto add = [&](dfp::Op step, const ir::Values& inputs) { return node.add(std::move(step), inputs); };
  return ir::spell_out(op, operands, node.graph(), add, [&](Value* scores) {
    return node.cast(node.add(dfp::Softmax{}, {precision ? cast_and_round(node, scores, *precision) : scores}), type);
  });
}

void import_attention(NodeContext& node) {
  Value* mask = node.optional_input(3);
  Value* past_keys = node.optional_input(4);
  Value* past_values = node.optional_input(5);
  Value* lengths = node.opset() >= 24 ? node.optional_input(6) : nullptr;
  require_whole_past(past_keys, past_values);
  if (past_keys != nullptr && lengths != nullptr) invalid("cannot take nonpad_kv_seqlen beside past_key");
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) invalid("qk_matmul_output_mode must be 0 to 3, not {}", shown);
  const ElementType given = node.input(0)->type().element;
  const ElementType value_type = working_type({node.input(2), past_values});
  const ElementType key_type = working_type({node.input(0), node.input(1), past_keys});
  const ElementType type = value_type == ElementType::kFloat64 ? value_type : key_type;

  const Sizes sizes(node);
  const auto [q, k, v, is_packed] = read_inputs(node);
  Value* keys = after_past(node, past_keys, "past_key", k);
  Value* values = after_past(node, past_values, "past_value", v);
  node.set_output(1, keys);
  node.set_output(2, values);
  const Size all_keys = sizes.require_rank(keys, "K", 4)[2];

  dfp::Attention op = scaled_by(node.find<float>("scale"));
  op.soft_cap = soft_cap(node);
  op.causal = node.flag("is_causal");
  op.heads_outer = past_keys != nullptr;
  if (mask != nullptr || lengths != nullptr) op.zeroed = dfp::ZeroedQueries::kBlind;
  // The queries follow the past, or are the last of the keys that count where `lengths` says how many do.
  Value* starts = op.causal && lengths == nullptr && !same(q[1].dim, k[1].dim)
                      ? node.expand(sizes.list(sizes.difference(all_keys, k[1])), sizes.list(q[0]))
                      : nullptr;
  const ir::SpeltAttention y = attend(node, op,
                                      {node.cast(q.value, type), node.cast(op.heads_outer ? keys : k.value, type),
                                       node.cast(op.heads_outer ? values : v.value, type),
                                       mask != nullptr ? mask_bias(node, mask, type, all_keys) : nullptr, starts,
                                       lengths != nullptr ? read_lengths(node, lengths, q[0]) : nullptr});
  Value* result = is_packed ? merge_heads(node, y.result, q, v[3])
                            : node.transpose(sizes.reshape(y.result, {q[0], q[1], q[2], v[3]}), {0, 2, 1, 3});
  node.set_output(0, node.cast(result, given));
  if (node.wants_output(3)) node.set_output(3, node.cast(y.stages[shown], given));
}

}  // namespace

std::optional<int64_t> find_heads(NodeContext& node, std::string_view name) {
  const std::optional<int64_t> heads = node.find<int64_t>(name);
  if (heads && *heads < 1) invalid("attribute {} must be positive, not {}", quote(name), *heads);
  return heads;
}

int64_t require_heads(NodeContext& node, std::string_view name) {
  find_heads(node, name);
  return node.require<int64_t>(name);
}

Sized split_heads(NodeContext& node, const Sized& x, std::string_view role, int64_t heads) {
  const Sizes sizes(node);
  const Size head_size = sizes.quotient(x[2], heads, fmt::format("the hidden size of {}", role));
  const std::vector<Size> split{x[0], x[1], heads, head_size};
  return {sizes.reshape(x.value, split), split};
}

Value* merge_heads(NodeContext& node, Value* y, const Sized& queries, Size width) {
  const Sizes sizes(node);
  return sizes.reshape(y, {queries[0], queries[1], sizes.product(queries[2], width)});
}

Sized swap_heads(NodeContext& node, const Sized& x) {
  return {node.transpose(x.value, {0, 2, 1, 3}), {x[0], x[2], x[1], x[3]}};
}

void require_whole_past(const Value* past_keys, const Value* past_values) {
  if ((past_keys == nullptr) != (past_values == nullptr)) invalid("needs both past_key and past_value, or neither");
}

Value* after_past(NodeContext& node, Value* past, std::string_view role, const Sized& current, Value* starts,
                  Value* total) {
  if (past == nullptr) return swap_heads(node, current).value;
  // The operator checks the open sizes. A reshape that did so would keep the cache from growing in place.
  const dfp::Dims expected{current[0].dim, current[2].dim, {}, current[3].dim};
  if (!compatible(past->type(), {past->type().element, expected})) {
    invalid("{} is {}, but must have the shape {}", role, to_string(past->type()), dfp::to_string(expected));
  }
  if (total == nullptr) return node.add(dfp::AppendSteps{}, {past, current.value});
  return node.add(dfp::AppendSteps{}, {past, current.value, starts, total});
}

dfp::Attention scaled_by(std::optional<float> scale) { return {.scale = scale.value_or(1), .divides_by_root = !scale}; }

std::optional<float> nonzero_scale(NodeContext& node) {
  const float scale = node.real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

float soft_cap(NodeContext& node) { return std::max(0.0F, node.real("softcap", 0)); }

Value* bias_from(NodeContext& node, Value* allowed, ElementType type, double penalty) {
  return node.select(allowed, node.scalar(type, 0), node.scalar(type, penalty));
}

Value* lengthened(NodeContext& node, Value* bias, Value* keys) {
  Value* missing = node.binary(dfp::BinaryFunction::kMaximum, node.minus(keys, node.size(bias, -1)), node.index(0));
  Value* pads = node.concat({node.ints({0}), missing});
  return node.add(dfp::Pad{}, {bias, pads, node.like(bias, -HUGE_VAL), node.ints({-1})});
}

OnnxOperators attention_operators() {
  return {{"Attention", import_attention, 23}, {"ai.onnx.preview.FlexAttention", import_flex_attention}};
}

}  // namespace mxflow::importer
