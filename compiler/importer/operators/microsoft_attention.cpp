// Importing the attention operators that ONNX Runtime's transformer optimiser writes.
#include "compiler/importer/operators/attention.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/quantization.h"
#include "compiler/ir/decomposition.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

// Where a list of each sequence's end, or of all ends and then all starts, lets the keys count.
Value* between_bounds(NodeContext& node, const Sized& list, Size sequences, Value* keys) {
  const Sizes sizes(node);
  if (list[0].dim.is_number() && sequences.dim.is_number() && list[0].dim.number() == 3 * sequences.dim.number() + 2) {
    unsupported("a mask of 3 * batch + 2 lengths is not implemented");
  }
  Value* batch = sizes.list(sequences);
  Value* rows = node.select(node.less(batch, sizes.list(list[0])), node.ints({2}), node.ints({1}));
  Value* row_shape = node.concat({batch, node.ints({1, 1, 1})});
  Value* bounds = node.reshape_to(node.cast(list.value, ElementType::kInt64), {rows, row_shape});
  bounds = node.concat({bounds, node.expand(node.index(0), node.concat({node.ints({1}), row_shape}))});
  keys = node.iota(keys);
  return node.binary(dfp::BinaryFunction::kAnd, node.less(keys, node.gather(bounds, node.index(0))),
                     node.less_or_equal(node.gather(bounds, node.index(1)), keys));
}

// Where the keys count. It broadcasts to the scores.
Value* unpadded_keys(NodeContext& node, Value* mask, Size sequences, Value* keys) {
  if (mask->type().element != ElementType::kInt32) {
    invalid("the mask must be int32, not {}", name_of(mask->type().element));
  }
  const int64_t rank = NodeContext::rank_of(mask);
  if (rank == 1) return between_bounds(node, Sizes(node).require_rank(mask, "the mask", 1), sequences, keys);
  if (rank != 2 && rank != 3) unsupported("a mask of rank {} is not implemented", rank);
  return node.unsqueeze(node.less(node.like(mask, 0), mask), rank == 2 ? Ints{1, 2} : Ints{1});
}

// The keys and values are caches with `heads_outer`. Their last steps are the queries' own. Sets the output `qk`.
Value* attend(NodeContext& node, const Sized& queries, Value* keys, Value* values, bool heads_outer, Value* mask,
              Value* bias) {
  const Sizes sizes(node);
  const ElementType type = queries.value->type().element;
  const float penalty = node.real("mask_filter_value", -10000);
  dfp::Attention op = scaled_by(nonzero_scale(node));
  op.causal = node.flag("unidirectional");
  op.heads_outer = heads_outer;
  const Size length = sizes.require_rank(keys, "key", 4)[op.keys_axis()];
  if (bias != nullptr)
    bias = sizes.require(node.cast(bias, type), "attention_bias", {{}, {}, queries[1], length}).value;
  if (mask != nullptr) {
    Value* padding = bias_from(node, unpadded_keys(node, mask, queries[0], sizes.list(length)), type, penalty);
    bias = bias != nullptr ? node.plus(bias, padding) : padding;
  }
  const ir::Values operands{queries.value, keys, values, bias};
  Value* y = node.add(op, operands);
  if (node.wants_output(3)) {
    if (op.causal) unsupported("the output qk is not implemented with `unidirectional`");
    const auto add = [&](dfp::Op step, const ir::Values& inputs) { return node.add(std::move(step), inputs); };
    const ir::SpeltAttention spelt = ir::spell_out(op, operands, node.graph(), add);
    node.set_output(3, node.cast(spelt.stages[2], node.input(0)->type().element));
    y = spelt.result;
  }
  return merge_heads(node, y, queries, sizes.require_rank(values, "value", 4)[3]);
}

// Cuts the last axis of x into the parts for the queries, the keys and the values.
std::array<Value*, 3> cut(NodeContext& node, Value* x, const std::array<Size, 3>& widths) {
  const Sizes sizes(node);
  std::array<Value*, 3> parts{};
  Size start = 0;
  for (size_t index = 0; index < parts.size(); ++index) {
    const Size end = sizes.sum(start, widths[index]);
    parts[index] = node.slice(x, -1, sizes.list(start), sizes.list(end));
    start = end;
  }
  return parts;
}

Size total(const Sizes& sizes, const std::array<Size, 3>& widths) {
  return sizes.sum(sizes.sum(widths[0], widths[1]), widths[2]);
}

std::array<Size, 3> projection_widths(NodeContext& node) {
  const Sizes sizes(node);
  const Ints given = node.list("qkv_hidden_sizes");
  if (given.empty()) {
    const Size third = sizes.quotient(sizes.require_rank(node.input(1), "weights", 2)[1], 3, "the weights' width");
    return {third, third, third};
  }
  if (given.size() != 3 || given[0] != given[1] || dfp::element_count(given) == 0) {
    invalid("qkv_hidden_sizes must be three positive sizes, the first two equal, not {}", dfp::to_string(given));
  }
  return {given[0], given[1], given[2]};
}

void refuse_extensions(NodeContext& node) {
  if (node.flag("do_rotary")) unsupported("do_rotary is not implemented");
  if (node.flag("past_present_share_buffer")) unsupported("a buffer that past and present share is not implemented");
}

// Attends over the queries, keys and values that one input gave. The outputs have the type `result`.
void attend_to_self(NodeContext& node, const std::array<Sized, 3>& projections, Value* past, Value* mask, Value* bias,
                    ElementType result) {
  const Sizes sizes(node);
  const int64_t heads = require_heads(node, "num_heads");
  const auto& [q, k, v] = projections;
  if (past != nullptr) {
    past = sizes.require(node.cast(past, q.value->type().element), "past", {2, {}, {}, {}, {}}).value;
  }
  const auto half = [&](int64_t index) { return past != nullptr ? node.gather(past, node.index(index)) : nullptr; };
  const Sized fresh_keys = split_heads(node, k, "K", heads);
  const Sized fresh_values = split_heads(node, v, "V", heads);
  Value* keys = after_past(node, half(0), "each half of past", fresh_keys);
  Value* values = after_past(node, half(1), "each half of past", fresh_values);
  const Sized queries = split_heads(node, q, "Q", heads);
  Value* y = past != nullptr ? attend(node, queries, keys, values, true, mask, bias)
                             : attend(node, queries, fresh_keys.value, fresh_values.value, false, mask, bias);
  node.set_output(0, node.cast(y, result));
  if (node.wants_output(1)) {
    Value* present = node.concat({node.unsqueeze(keys, {0}), node.unsqueeze(values, {0})});
    node.set_output(1, node.cast(present, result));
  }
}

void import_packed_attention(NodeContext& node) {
  refuse_extensions(node);
  node.find<int64_t>("rotary_embedding_dim");  // It counts only with do_rotary.
  if (node.optional_input(6) != nullptr) unsupported("a buffer that past and present share is not implemented");
  const Sizes sizes(node);
  Value* bias = node.optional_input(2);
  Value* past = node.optional_input(4);
  const ElementType type = working_type({node.input(0), node.input(1), bias, past, node.optional_input(5)});

  // Three products spare the copies that cutting one result would take.
  const std::array<Size, 3> widths = projection_widths(node);
  const Sized x = sizes.require_rank(node.cast(node.input(0), type), "the input", 3);
  const auto weights = cut(node, sizes.require(node.input(1), "weights", {{}, total(sizes, widths)}).value, widths);
  std::array<Value*, 3> biases{};
  if (bias != nullptr) biases = cut(node, sizes.require(bias, "bias", total(sizes, widths)).value, widths);
  const auto project = [&](size_t index) {
    Value* product = node.matmul(x.value, node.cast(weights[index], type));
    if (bias != nullptr) product = node.plus(product, node.cast(biases[index], type));
    return Sized{product, {x[0], x[1], widths[index]}};
  };
  attend_to_self(node, {project(0), project(1), project(2)}, past, node.optional_input(3), node.optional_input(5),
                 node.input(0)->type().element);
}

// Only the projection is in integers.
void import_quantized_attention(NodeContext& node) {
  refuse_extensions(node);
  const Sizes sizes(node);
  Value* past = node.optional_input(8);
  const ElementType type = working_type({node.input(2), node.input(3), node.input(4), past});
  const Sized x = sizes.require_rank(node.input(0), "the input", 3);
  const Sized weights = sizes.require_rank(node.input(1), "weights", 2);
  const Size width = sizes.quotient(weights[1], 3, "the weights' width");
  Value* bias = sizes.require(node.cast(node.input(2), type), "bias", sizes.product(width, 3)).value;
  Value* zero_point = node.optional_input(6);
  if (zero_point != nullptr) zero_point = as_scalar(node, zero_point, "the input's zero point");
  Value* product = real_product(node, {x.value, as_scalar(node, node.input(3), "the input's scale"), zero_point},
                                {weights.value, node.input(4), node.optional_input(7)});
  product = sizes.reshape(node.plus(product, bias), {x[0], x[1], weights[1]});
  const auto parts = cut(node, product, {width, width, width});
  const auto part = [&](size_t index) { return Sized{parts[index], {x[0], x[1], width}}; };
  attend_to_self(node, {part(0), part(1), part(2)}, past, node.optional_input(5), nullptr,
                 node.input(2)->type().element);
}

void import_multi_head_attention(NodeContext& node) {
  const auto has_rank = [&](size_t index, int64_t rank) {
    const Value* input = node.optional_input(index);
    return input != nullptr && input->type().has_rank() && input->type().rank() == rank;
  };
  if (has_rank(0, 5) || has_rank(1, 5)) unsupported("queries, keys and values packed in one input are not implemented");
  if (node.optional_input(8) != nullptr || node.optional_input(9) != nullptr) {
    unsupported("a buffer that past and present share is not implemented");
  }
  const Sizes sizes(node);
  Value* bias = node.optional_input(3);
  Value* past_keys = node.optional_input(6);
  Value* past_values = node.optional_input(7);
  require_whole_past(past_keys, past_values);
  const ElementType type =
      working_type({node.input(0), node.input(1), node.input(2), bias, node.optional_input(5), past_keys, past_values});
  const auto widen = [&](Value* x) { return x != nullptr ? node.cast(x, type) : nullptr; };
  const int64_t heads = require_heads(node, "num_heads");

  // Keys and values of rank 4 come from a cache, and have their heads and their bias already.
  const bool is_cached = has_rank(1, 4) || has_rank(2, 4);
  Sized q = sizes.require_rank(widen(node.input(0)), "query", 3);
  const Size length = node.flag("unidirectional") ? q[1] : Size();
  const Size head_size = sizes.quotient(q[2], heads, "the hidden size of query");
  Sized k = is_cached ? sizes.require(widen(node.input(1)), "key", {q[0], heads, length, head_size})
                      : sizes.require(widen(node.input(1)), "key", {q[0], length, q[2]});
  Sized v = is_cached ? sizes.require(widen(node.input(2)), "value", {q[0], heads, k[2], {}})
                      : sizes.require(widen(node.input(2)), "value", {q[0], k[1], {}});
  if (bias != nullptr) {
    const std::array widths{q[2], q[2], is_cached ? sizes.product(heads, v[3]) : v[2]};
    const auto biases = cut(node, sizes.require(widen(bias), "bias", total(sizes, widths)).value, widths);
    q.value = node.plus(q.value, biases[0]);
    if (!is_cached) {
      k.value = node.plus(k.value, biases[1]);
      v.value = node.plus(v.value, biases[2]);
    }
  }
  const Sized fresh_keys = is_cached ? swap_heads(node, k) : split_heads(node, k, "key", heads);
  const Sized fresh_values = is_cached ? swap_heads(node, v) : split_heads(node, v, "value", heads);
  const bool has_past = past_keys != nullptr;
  Value* keys = is_cached && !has_past ? k.value : after_past(node, widen(past_keys), "past_key", fresh_keys);
  Value* values = is_cached && !has_past ? v.value : after_past(node, widen(past_values), "past_value", fresh_values);
  const bool heads_outer = is_cached || has_past;
  Value* y =
      attend(node, split_heads(node, q, "query", heads), heads_outer ? keys : fresh_keys.value,
             heads_outer ? values : fresh_values.value, heads_outer, node.optional_input(4), node.optional_input(5));
  node.set_output(0, node.cast(y, node.input(0)->type().element));
  node.set_output(1, node.cast(keys, node.input(0)->type().element));
  node.set_output(2, node.cast(values, node.input(0)->type().element));
}

// The first `total` steps of a cache. With `cache_indirection`, each earlier step comes from the beam that it names.
Value* steps_of_beams(NodeContext& node, Value* cache, Value* total) {
  cache = node.slice(cache, 2, node.ints({0}), total);
  if (node.optional_input(9) == nullptr) return cache;
  Value* table = with_rank(node, node.cast(as_integer(node.input(9)), ElementType::kInt64), 3, "cache_indirection");
  Value* width = node.size(table, 1);
  Value* batch = node.size(cache, 0);
  Value* earlier = node.minus(total, node.index(1));
  Value* beams = node.reshape_to(node.slice(table, 2, node.ints({0}), earlier), {batch, earlier});
  Value* fits =
      node.binary(dfp::BinaryFunction::kAnd, node.less_or_equal(node.index(0), beams), node.less(beams, width));
  beams = provided(node, beams, fits, "cache_indirection names a beam that does not exist");
  Value* own = node.unsqueeze(node.iota(batch), {1});
  Value* sources = node.concat({node.plus(node.times(node.over(own, width), width), beams), own}, 1);
  return node.add(dfp::GatherElements{0}, {cache, node.expand(node.unsqueeze(sources, {1, 3}), node.shape(cache))});
}

// One step of a decoder. Without a past, the key and value are whole caches, as in cross-attention. A past is a buffer,
// of which past_sequence_length steps count.
void import_decoder_step(NodeContext& node) {
  const Sizes sizes(node);
  Value* past_keys = node.optional_input(5);
  Value* bias = node.optional_input(10);
  Value* mask = node.optional_input(3);
  require_whole_past(past_keys, node.optional_input(6));
  if (node.optional_input(1) == nullptr)
    unsupported("queries, keys and values packed in one input are not implemented");
  const ElementType given = node.input(0)->type().element;
  const ElementType type = working_type(
      {node.input(0), node.input(1), node.input(2), node.optional_input(4), past_keys, node.optional_input(6), bias});
  const int64_t heads = require_heads(node, "num_heads");
  node.flag("output_qk");  // The outputs say that too.
  if (!node.flag("past_present_share_buffer") && past_keys != nullptr)
    invalid("a past needs past_present_share_buffer");

  const Sized query = sizes.require(node.input(0), "query", {{}, 1, {}});
  const std::array widths{query[2], query[2], query[2]};
  std::array<Value*, 3> biases{};
  if (bias != nullptr)
    biases = cut(node, sizes.require(node.cast(bias, type), "bias", total(sizes, widths)).value, widths);
  const auto step = [&](size_t index, std::string_view role) {
    Sized x = sizes.require(node.cast(node.input(index), type), role, query.sizes);
    if (bias != nullptr) x.value = node.plus(x.value, biases[index]);
    return split_heads(node, x, role, heads);
  };
  const Sized queries = step(0, "query");
  std::array<Value*, 2> caches{};
  if (past_keys == nullptr) {
    caches = {node.cast(node.input(1), type), node.cast(node.input(2), type)};
  } else {
    Value* start =
        node.reshape(node.cast(as_scalar(node, node.input(7), "past_sequence_length"), ElementType::kInt64), {1});
    start = provided(node, start, node.less(start, node.size(past_keys, 2)), "the past has no room for another step");
    Value* end = node.plus(start, node.index(1));
    for (const size_t index : {0, 1}) {
      Value* present =
          after_past(node, node.cast(node.input(5 + index), type), "the past",
                     step(1 + index, index == 0 ? "key" : "value"), node.expand(start, sizes.list(query[0])), end);
      node.set_output(1 + index, node.cast(present, given));
      caches[index] = steps_of_beams(node, present, end);
    }
    if (mask != nullptr) mask = node.slice(mask, 1, node.ints({0}), end);
  }
  if (mask != nullptr) mask = with_rank(node, mask, 2, "the mask");
  node.set_output(0, node.cast(attend(node, queries, caches[0], caches[1], true, mask, node.optional_input(4)), given));
}

}  // namespace

OnnxOperators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", import_packed_attention, 1,
       "`do_rotary`, a shared buffer for past and present, and masks of rank 4 or of 3 * batch + 2 lengths"},
      {"com.microsoft.DecoderMaskedMultiHeadAttention", import_decoder_step, 1, "Packed inputs"},
      {"com.microsoft.GroupQueryAttention", import_group_query_attention, 1,
       "The inputs after `head_sink`, the output `qk`, `causal` = 0, and quantised or sliding caches"},
      {"com.microsoft.MultiHeadAttention", import_multi_head_attention, 1,
       "Packed inputs, a shared buffer for past and present, masks of 3 * batch + 2 lengths, and "
       "`unidirectional` with the output `qk` or with more or fewer keys than queries"},
      {"com.microsoft.QAttention", import_quantized_attention, 1, "What com.microsoft.Attention refuses"},
      {"com.microsoft.SparseAttention", import_sparse_attention},
  };
}

}  // namespace mxflow::importer
