// Importing GroupQueryAttention, which holds the attention and the cache of most language models for ONNX Runtime.
#include <cmath>

#include "compiler/importer/operators/attention.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"

namespace mxflow::importer {
namespace {

// Where the new steps lie. The sequences of a batch may differ, since each is padded at its end.
struct Steps {
  Value* starts;  // [batch]: how many entries of the past count.
  Value* ends;    // [batch]: how many keys count, with the new ones.
  Size total;     // No end lies beyond it.
};

Steps read_steps(NodeContext& node, const Sized& queries, Size past_length) {
  const Sizes sizes(node);
  const auto widen = [&](Value* x) { return node.cast(x, ElementType::kInt64); };
  Value* total = node.reshape(widen(as_scalar(node, node.input(6), "total_sequence_length")), {1});
  Value* ends = node.plus(sizes.reshape(widen(node.input(5)), queries[0]), node.index(1));
  Value* count = sizes.list(queries[2]);
  // A prompt starts at 0 whatever its padding.
  Value* starts = node.select(node.equal(total, count), node.index(0), node.minus(ends, count));
  const auto require = [&](Value* condition, const char* message) {
    starts = provided(node, starts, condition, message);
    total = provided(node, total, condition, message);
  };
  require(node.less(node.index(0), ends), "seqlens_k is negative");
  require(node.less_or_equal(ends, total), "seqlens_k must be less than total_sequence_length");
  require(node.less_or_equal(node.index(0), starts), "seqlens_k leaves no room for the new steps");
  require(node.less_or_equal(starts, sizes.list(past_length)), "seqlens_k counts more steps than the past holds");
  return {starts, ends, {{}, total}};
}

// [batch, queries]
Value* positions_of(NodeContext& node, const Steps& steps, Size count) {
  return node.plus(node.unsqueeze(steps.starts, {1}), node.iota(Sizes(node).list(count)));
}

// For each sequence, the entries of the past that count, then the new ones, then zeros up to `length`.
Sized next_cache(NodeContext& node, Value* past, std::string_view role, const Sized& fresh, const Steps& steps,
                 Size length) {
  const Sizes sizes(node);
  const Sized all = after_past(node, past, role, fresh);
  Value* zeros = node.expand(node.like(all.value, 0), sizes.list({all[0], all[1], 1, all[3]}));
  const Size lanes = sizes.product(all[0], all[1]);
  const Size stride = sizes.sum(all[2], 1);
  Value* rows = sizes.reshape(node.concat({all.value, zeros}, 2), {sizes.product(lanes, stride), all[3]});

  Value* places = node.iota(sizes.list(length));
  Value* starts = node.unsqueeze(steps.starts, {1, 2});
  Value* later = node.plus(node.minus(places, starts), sizes.list(sizes.difference(all[2], fresh[2])));
  later = node.binary(dfp::BinaryFunction::kMinimum, later, sizes.list(all[2]));
  Value* firsts = sizes.reshape(node.times(node.iota(sizes.list(lanes)), sizes.list(stride)), {all[0], all[1], 1});
  Value* sources = node.plus(firsts, node.select(node.less(places, starts), places, later));
  return {node.gather(rows, sources), {all[0], all[1], length, all[3]}};
}

// The queries, keys and values, which the first input holds side by side if the next two are absent.
std::array<Sized, 3> read_heads(NodeContext& node, ElementType type) {
  const Sizes sizes(node);
  const int64_t heads = require_heads(node, "num_heads");
  const int64_t groups = require_heads(node, "kv_num_heads");
  if (heads % groups != 0) invalid("num_heads, {}, is no multiple of kv_num_heads, {}", heads, groups);
  const Sized x = sizes.require_rank(node.cast(node.input(0), type), "query", 3);
  if (node.optional_input(1) == nullptr && node.optional_input(2) == nullptr) {
    const int64_t count = sizes.sum(heads, sizes.product(groups, 2)).dim.number();
    const Sized packed = split_heads(node, x, "query", count);
    const auto part = [&](int64_t first, int64_t size) {
      return Sized{node.slice(packed.value, 1, first, first + size), {packed[0], size, packed[2], packed[3]}};
    };
    return {part(0, heads), part(heads, groups), part(heads + groups, groups)};
  }
  const Sized queries = split_heads(node, x, "query", heads);
  const auto read = [&](size_t index, std::string_view role) {
    Value* given = node.cast(node.input(index), type);
    return split_heads(node, sizes.require(given, role, {x[0], x[1], sizes.product(groups, queries[3])}), role, groups);
  };
  return {queries, read(1, "key"), read(2, "value")};
}

// Where the keys count. It broadcasts to the scores.
Value* visible_keys(NodeContext& node, const Sized& scores, const Steps& steps) {
  Value* keys = node.iota(Sizes(node).list(scores[3]));
  Value* own = node.unsqueeze(positions_of(node, steps, scores[2]), {1, 3});
  // A query in the padding has the view of its sequence's last.
  own =
      node.binary(dfp::BinaryFunction::kMinimum, own, node.minus(node.unsqueeze(steps.ends, {1, 2, 3}), node.index(1)));
  Value* visible = node.less_or_equal(keys, own);
  const int64_t window = node.integer("local_window_size", -1);
  if (window == -1) return visible;
  if (window < 1) invalid("local_window_size must be positive or -1, not {}", window);
  return node.binary(dfp::BinaryFunction::kAnd, visible, node.less(node.minus(own, keys), node.index(window)));
}

// A sink is one more score of each head, which takes its share of the softmax and has no value.
Value* softmax_with_sinks(NodeContext& node, const Sized& scores) {
  const Sizes sizes(node);
  const bool is_smooth = node.integer("smooth_softmax", 0) == 1;
  Value* sinks = node.optional_input(11);
  if (sinks == nullptr && !is_smooth) return node.add(dfp::Softmax{}, {scores.value});
  if (sinks == nullptr) {
    sinks = node.like(scores.value, 0);
  } else {
    sinks = node.cast(sizes.require(sinks, "head_sink", scores[1]).value, scores.value->type().element);
    sinks = node.unsqueeze(sinks, {1, 2});
  }
  sinks = node.expand(sinks, sizes.list({scores[0], scores[1], scores[2], 1}));
  return node.slice(node.add(dfp::Softmax{}, {node.concat({scores.value, sinks}, 3)}), 3, 0, -1);
}

void refuse_group_query_extensions(NodeContext& node) {
  if (node.integer("qk_output", 0) != 0 || node.wants_output(3)) unsupported("the output qk is not implemented");
  if (!node.flag("causal", true)) unsupported("attention that is not causal is not implemented");
  if (node.flag("sliding_window_cache")) unsupported("sliding_window_cache is not implemented");
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    if (node.find<std::string>(name).value_or("NONE") != "NONE") unsupported("a quantised cache is not implemented");
  }
  for (size_t index = 12; index < node.input_count(); ++index) {
    if (node.optional_input(index) != nullptr) unsupported("the inputs after head_sink are not implemented");
  }
  // These count only with what is refused above.
  node.find<int64_t>("kv_cache_bit_width");
  for (const char* name : {"qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"}) node.find<float>(name);
}

}  // namespace

void import_group_query_attention(NodeContext& node) {
  refuse_group_query_extensions(node);
  const Sizes sizes(node);
  Value* past_keys = node.optional_input(3);
  Value* past_values = node.optional_input(4);
  Value* bias = node.optional_input(10);
  require_whole_past(past_keys, past_values);
  const ElementType given = node.input(0)->type().element;
  const ElementType type =
      working_type({node.input(0), node.optional_input(1), node.optional_input(2), past_keys, past_values,
                    node.optional_input(7), node.optional_input(8), bias, node.optional_input(11)});
  auto [queries, keys, values] = read_heads(node, type);
  Size past_length = 0;
  if (past_keys != nullptr) {
    const Sized past = sizes.require_rank(node.cast(past_keys, type), "past_key", 4);
    past_keys = past.value;
    past_values = sizes.require(node.cast(past_values, type), "past_value", past.sizes).value;
    past_length = past[2];
  }
  const Steps steps = read_steps(node, queries, past_length);

  const bool interleaved = node.flag("rotary_interleaved");
  if (node.optional_input(9) != nullptr) unsupported("position_ids is not implemented");
  if (node.flag("do_rotary")) {
    Value* positions = positions_of(node, steps, queries[2]);
    for (Sized* x : {&queries, &keys}) {
      x->value =
          rotate(node, *x, node.cast(node.input(7), type), node.cast(node.input(8), type), positions, interleaved);
    }
  }

  // A past that is longer than the sequences is a buffer, which keeps its size.
  const Size length{{}, node.binary(dfp::BinaryFunction::kMaximum, steps.total.list, sizes.list(past_length))};
  keys = next_cache(node, past_keys, "past_key", keys, steps, length);
  values = next_cache(node, past_values, "past_value", values, steps, length);
  node.set_output(1, node.cast(keys.value, given));
  node.set_output(2, node.cast(values.value, given));
  for (Sized* x : {&keys, &values}) {
    x->value = node.slice(x->value, 2, node.ints({0}), steps.total.list);
    x->sizes[2] = steps.total;
  }

  Sized scores = attention_scores(node, queries, keys, nonzero_scale(node));
  scores.value = apply_softcap(node, scores.value);
  if (bias != nullptr) {
    bias = sizes.require(node.cast(bias, type), "attention_bias", {{}, {}, scores[2], scores[3]}).value;
    scores = add_bias(node, scores, bias);
  }
  scores = add_bias(node, scores, bias_from(node, visible_keys(node, scores, steps), type, -HUGE_VAL));
  scores.value = softmax_with_sinks(node, scores);
  node.set_output(0, node.cast(merge_heads(node, weighted_values(node, scores, values)), given));
}

}  // namespace mxflow::importer
