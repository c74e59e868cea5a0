// Importing linear attention, and the causal convolution that its layers put in front of it.
#include "compiler/importer/operators/attention.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/recurrent.h"

namespace mxflow::importer {
namespace {

// Null unless the update rule takes that input.
Value* input_for_rule(NodeContext& node, size_t index, std::string_view role, const char* rule, bool is_taken) {
  Value* input = node.optional_input(index);
  if ((input != nullptr) != is_taken) invalid("update rule '{}' {} {}", rule, is_taken ? "needs" : "takes no", role);
  return input;
}

// x times the scale, or without one divided by the root of the head size.
Value* apply_scale(NodeContext& node, Value* x, std::optional<float> scale, Size head_size) {
  if (scale) return node.times(x, node.like(x, *scale));
  Value* root = node.unary(dfp::UnaryFunction::kSqrt, node.cast(Sizes(node).list(head_size), x->type().element));
  return node.times(x, node.over(node.like(x, 1), root));
}

// x, with each head repeated until there are `heads`.
Sized repeat_heads(NodeContext& node, const Sized& x, int64_t heads) {
  const Sizes sizes(node);
  const Size times = sizes.quotient(heads, x[2], "kv_num_heads");
  if (times.dim == dfp::Dim(1)) return x;
  const std::vector<Size> repeated{x[0], x[1], heads, x[3]};
  return {sizes.reshape(node.expand(node.unsqueeze(x.value, {3}), sizes.list({times, 1})), repeated), repeated};
}

// With `shares_heads`, the queries and the keys may have fewer heads than the values.
void attend_linearly(NodeContext& node, bool shares_heads) {
  constexpr std::array kRules{"gated_delta", "gated", "delta", "linear"};
  const size_t rule = node.choice("update_rule", kRules);
  Value* past = node.optional_input(3);
  Value* decay = input_for_rule(node, 4, "decay", kRules[rule], rule == 0 || rule == 1);
  Value* rate = input_for_rule(node, 5, "beta", kRules[rule], rule == 0 || rule == 2);
  const ElementType given = node.input(0)->type().element;
  const ElementType type = working_type({node.input(0), node.input(1), node.input(2), decay, rate});
  if (past != nullptr) working_type({past});
  node.find<int64_t>("chunk_size");  // A hint that changes no result.

  const Sizes sizes(node);
  const int64_t query_heads = require_heads(node, "q_num_heads");
  const int64_t heads = require_heads(node, "kv_num_heads");
  const bool repeats_queries = shares_heads && query_heads < heads;
  const Size group = repeats_queries ? 1 : sizes.quotient(query_heads, heads, "q_num_heads");
  const auto with_heads = [&](Value* input, std::string_view role, int64_t count) {
    return split_heads(node, sizes.require_rank(node.cast(input, type), role, 3), role, count);
  };
  Sized q = with_heads(node.input(0), "query", query_heads);
  if (repeats_queries) q = repeat_heads(node, q, heads);
  Sized k = sizes.require_rank(node.cast(node.input(1), type), "key", 3);
  if (shares_heads) {
    const std::vector<Size> split{k[0], k[1], sizes.quotient(k[2], q[3], "the hidden size of key"), q[3]};
    k = repeat_heads(node, {sizes.reshape(k.value, split), split}, heads);
  } else {
    k = split_heads(node, k, "key", heads);
  }
  const Sized v = with_heads(node.input(2), "value", heads);
  if (decay != nullptr) decay = node.unary(dfp::UnaryFunction::kExp, with_heads(decay, "decay", heads).value);
  if (rate != nullptr) {
    rate = node.expand(sizes.require_rank(node.cast(rate, type), "beta", 3).value, node.ints({heads}));
  }
  const ir::Node* attention =
      node.node(dfp::LinearAttention{}, {sizes.reshape(q.value, {q[0], q[1], heads, group, q[3]}), k.value, v.value,
                                         past != nullptr ? node.cast(past, type) : nullptr, decay, rate});

  Value* y = sizes.reshape(attention->outputs()[0], {q[0], q[1], sizes.product(q[2], v[3])});
  node.set_output(0, node.cast(apply_scale(node, y, nonzero_scale(node), q[3]), given));
  node.set_output(1, node.cast(attention->outputs()[1], past != nullptr ? past->type().element : given));
}

void import_linear_attention(NodeContext& node) { attend_linearly(node, /*shares_heads=*/false); }

void require_default(NodeContext& node, std::string_view name, int64_t fallback) {
  if (node.integer(name, fallback) != fallback) unsupported("{} other than {} is not implemented", name, fallback);
}

void import_microsoft_linear_attention(NodeContext& node) {
  require_default(node, "state_window", 0);
  attend_linearly(node, /*shares_heads=*/true);
}

// `padded` is x with the elements before it. A conv must know its groups, and cannot give an empty result.
Value* convolve_channels(NodeContext& node, Value* padded, const Sized& x, const Sized& weights, Value* bias) {
  const Sizes sizes(node);
  const dfp::Dim channels = merge(x[1].dim, weights[0].dim);
  if (!channels.is_number() || channels.number() == 0) {
    Value* places = node.plus(node.unsqueeze(node.iota(sizes.list(x[2])), {1}), node.iota(sizes.list(weights[2])));
    Value* y = node.matmul(node.gather(padded, places, 2), node.transpose(weights.value, {0, 2, 1}));
    y = node.squeeze(y, {3});
    return bias != nullptr ? node.plus(y, node.unsqueeze(bias, {1})) : y;
  }
  const bool may_be_empty = !conflict(x[2].dim, 0);
  dfp::Conv conv{.groups = channels.number()};
  if (may_be_empty) conv.window.pads = {0, 1};
  Value* y = node.add(conv, {node.transpose(padded, {0, 2, 1}), node.transpose(weights.value, {2, 1, 0}), bias});
  return node.transpose(may_be_empty ? node.slice(y, 1, 0, -1) : y, {0, 2, 1});
}

void import_causal_conv_with_state(NodeContext& node) {
  const Sizes sizes(node);
  Value* bias = node.optional_input(2);
  Value* past = node.optional_input(3);
  const ElementType given = node.input(0)->type().element;
  const ElementType type = working_type({node.input(0), node.input(1), bias, past});
  const Sized weights = sizes.require(node.cast(node.input(1), type), "weight", {{}, 1, {}});
  if (weights[2].dim == dfp::Dim(0)) invalid("the kernel is empty");
  const Sized x = sizes.require(node.input(0), "the input", {{}, weights[0], {}});
  if (bias != nullptr) bias = sizes.require(node.cast(bias, type), "bias", weights[0]).value;

  const std::array state_sizes{x[0], x[1], sizes.difference(weights[2], 1)};
  past = past != nullptr ? sizes.require(past, "past_state", state_sizes).value
                         : node.expand(node.scalar(given, 0), sizes.list(state_sizes));
  Value* padded = node.concat({past, x.value}, 2);
  Value* y = convolve_channels(node, node.cast(padded, type), x, weights, bias);
  if (node.choice("activation", std::array{"none", "silu", "swish"}) != 0) y = node.unary(dfp::UnaryFunction::kSilu, y);
  node.set_output(0, node.cast(y, given));
  node.set_output(1, node.slice(padded, 2, sizes.list(x[2]), node.ints({ir::kToTheEnd})));
}

void import_microsoft_causal_conv(NodeContext& node) {
  for (const char* name : {"ndim", "dilation"}) require_default(node, name, 1);
  for (const char* name : {"channels_last", "input_channel_offset", "input_channels", "state_length",
                           "state_update_capacity", "state_window"}) {
    require_default(node, name, 0);
  }
  require_default(node, "state_channels_last", -1);
  import_causal_conv_with_state(node);
}

}  // namespace

OnnxOperators linear_attention_operators() {
  return {
      {"CausalConvWithState", import_causal_conv_with_state, 27},
      {"LinearAttention", import_linear_attention, 27},
      {"com.microsoft.CausalConvWithState", import_microsoft_causal_conv, 1, "What the standard operator lacks"},
      {"com.microsoft.LinearAttention", import_microsoft_linear_attention, 1, "`state_window`"},
  };
}

}  // namespace mxflow::importer
