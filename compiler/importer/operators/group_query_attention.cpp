// Importing GroupQueryAttention, which holds the attention and the cache of most language models for ONNX Runtime,
// and SparseAttention, which hides blocks of its scores.
#include "compiler/importer/operators/attention.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

// Where the new steps lie. The sequences of a batch may differ, since each is padded at its end.
struct Steps {
  Value* starts;     // [batch]: the position of the first query.
  Value* ends;       // [batch]: how many keys count, with the new ones.
  Value* total;      // [1]: no end lies beyond it.
  Value* is_prompt;  // [1]
};

// `lengths`, which messages call `role`, is `shortfall` less than the ends.
Steps read_steps(NodeContext& node, const Sized& queries, Value* total, Value* lengths, int64_t shortfall,
                 const std::string& role) {
  const Sizes sizes(node);
  const auto widen = [&](Value* x) { return node.cast(x, ElementType::kInt64); };
  total = node.reshape(widen(as_scalar(node, total, "total_sequence_length")), {1});
  Value* ends = node.plus(sizes.reshape(widen(lengths), queries[0]), node.index(shortfall));
  Value* count = sizes.list(queries[1]);
  Value* is_prompt = node.equal(total, count);
  // A prompt starts at 0 whatever its padding.
  Value* starts = node.select(is_prompt, node.index(0), node.minus(ends, count));
  starts = provided(node, starts, node.less(node.index(0), ends),
                    role + (shortfall > 0 ? " is negative" : " must be positive"));
  starts = provided(node, starts, node.less_or_equal(ends, total),
                    role + (shortfall > 0 ? " must be less than" : " must not exceed") + " total_sequence_length");
  starts =
      provided(node, starts, node.less_or_equal(node.index(0), starts), role + " leaves no room for the new steps");
  return {starts, ends, total, is_prompt};
}

// [batch, queries]. Of the positions that are given for a prompt, only the very first counts.
Value* positions_of(NodeContext& node, const Steps& steps, const Sized& queries) {
  const Sizes sizes(node);
  Value* offsets = node.iota(sizes.list(queries[1]));
  Value* given = node.optional_input(9);
  if (given == nullptr) return node.plus(node.unsqueeze(steps.starts, {1}), offsets);
  given =
      sizes.require(node.cast(as_integer(given), ElementType::kInt64), "position_ids", {queries[0], queries[1]}).value;
  Value* first = node.slice(node.slice(given, 0, 0, 1), 1, 0, 1);
  return node.select(steps.is_prompt, node.plus(first, offsets), given);
}

// How many steps of the past stay. Without new keys the layer reads another one's cache, which is whole already.
Value* kept_steps(NodeContext& node, const Steps& steps, Size queries, Size keys) {
  if (same(queries.dim, keys.dim)) return steps.starts;
  const Sizes sizes(node);
  Value* has_none = node.equal(sizes.list(keys), node.index(0));
  Value* fits = node.binary(dfp::BinaryFunction::kOr, has_none, node.equal(sizes.list(keys), sizes.list(queries)));
  return provided(node, node.select(has_none, steps.ends, steps.starts), fits,
                  "key must have the query's steps, or none");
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
    const ir::Values parts = node.node(dfp::Split{2, 3}, {packed.value, node.ints({heads, groups, groups})})->outputs();
    const auto part = [&](size_t index, int64_t size) { return Sized{parts[index], {x[0], x[1], size, packed[3]}}; };
    return {part(0, heads), part(1, groups), part(2, groups)};
  }
  const Sized queries = split_heads(node, x, "query", heads);
  const auto read = [&](size_t index, std::string_view role, Size length) {
    Value* given = node.cast(node.input(index), type);
    return split_heads(node, sizes.require(given, role, {x[0], length, sizes.product(groups, queries[3])}), role,
                       groups);
  };
  const dfp::Dim given =
      node.input(1)->type().has_rank() && node.input(1)->type().rank() == 3 ? node.input(1)->type().dim(1) : dfp::Dim();
  const bool may_be_shared = given == dfp::Dim(0) || !(given.is_number() || same(given, x[1].dim));
  const Sized keys = read(1, "key", may_be_shared ? Size() : x[1]);
  return {queries, keys, read(2, "value", keys[1])};
}

Value* read_sinks(NodeContext& node, const Sized& queries) {
  const Sizes sizes(node);
  const bool is_smooth = node.integer("smooth_softmax", 0) == 1;
  if (Value* sinks = node.optional_input(11)) {
    return node.cast(sizes.require(sinks, "head_sink", queries[2]).value, queries.value->type().element);
  }
  return is_smooth ? node.expand(node.like(queries.value, 0), sizes.list(queries[2])) : nullptr;
}

dfp::Attention read_attention(NodeContext& node) {
  dfp::Attention op = scaled_by(nonzero_scale(node));
  op.soft_cap = soft_cap(node);
  op.causal = op.heads_outer = true;
  const int64_t window = node.integer("local_window_size", -1);
  if (window < 1 && window != -1) invalid("local_window_size must be positive or -1, not {}", window);
  op.window = std::clamp<int64_t>(window, 0, dfp::kMaxElements);
  return op;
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

// [layouts, blocks * blocks and some more]: whether a block of queries sees a block of keys. The inputs list those that
// do as compressed rows, with padding after a layout's last column.
Value* visible_blocks(NodeContext& node, Value* row_starts, Value* columns, Value* blocks) {
  Value* entries = node.unsqueeze(node.iota(node.size(columns, 1)), {1});
  Value* row_ends = node.unsqueeze(node.slice(row_starts, 1, 1, ir::kToTheEnd), {1});
  Value* is_past = node.cast(node.less_or_equal(row_ends, entries), ElementType::kInt64);
  Value* rows = node.reduce(dfp::ReduceFunction::kSum, is_past, {2});
  columns = node.select(node.less(rows, blocks), columns, node.index(0));
  Value* fits =
      node.binary(dfp::BinaryFunction::kAnd, node.less_or_equal(node.index(0), columns), node.less(columns, blocks));
  Value* cells = node.plus(node.times(rows, blocks), provided(node, columns, fits, "a block's column is out of range"));
  Value* shape = node.concat({node.size(cells, 0), node.plus(node.times(blocks, blocks), node.index(1))});
  return node.add(dfp::ScatterElements{1}, {node.expand(node.scalar(ElementType::kBool, 0), shape), cells,
                                            node.expand(node.scalar(ElementType::kBool, 1), node.shape(cells))});
}

// [batch, heads, queries, total]. The heads take the layouts in turn.
Value* sparse_bias(NodeContext& node, const Sized& queries, Value* positions, Value* total) {
  const Sizes sizes(node);
  const auto block_size = node.require<int64_t>("sparse_block_size");
  if (block_size < 1) invalid("sparse_block_size must be positive, not {}", block_size);
  const auto indices = [&](size_t index) { return node.cast(as_integer(node.input(index)), ElementType::kInt64); };
  const Sized rows = sizes.require_rank(indices(5), "block_row_indices", 2);
  Value* columns = sizes.require(indices(6), "block_col_indices", {rows[0], {}}).value;
  Value* blocks = sizes.list(sizes.difference(rows[1], 1));
  Value* layouts = node.binary(dfp::BinaryFunction::kModulo, node.iota(sizes.list(queries[2])), sizes.list(rows[0]));
  Value* visible = node.gather(visible_blocks(node, rows.value, columns, blocks), layouts);
  Value* table = bias_from(node, visible, queries.value->type().element, std::numeric_limits<float>::lowest());
  Value* key_blocks = node.over(node.iota(total), node.index(block_size));
  key_blocks = provided(node, key_blocks, node.less(key_blocks, blocks), "total_sequence_length is beyond the layout");
  Value* query_blocks = node.unsqueeze(node.over(positions, node.index(block_size)), {2});
  return node.transpose(node.gather(table, node.plus(node.times(query_blocks, blocks), key_blocks), 1), {1, 0, 2, 3});
}

}  // namespace

void import_sparse_attention(NodeContext& node) {
  const ElementType given = node.input(0)->type().element;
  const ElementType type = working_type({node.input(0), node.optional_input(1), node.optional_input(2), node.input(3),
                                         node.input(4), node.optional_input(9), node.optional_input(10)});
  auto [queries, keys, values] = read_heads(node, type);
  const Steps steps = read_steps(node, queries, node.input(7), node.input(8), 0, "key_total_sequence_lengths");
  Value* positions = node.plus(node.unsqueeze(steps.starts, {1}), node.iota(Sizes(node).list(queries[1])));
  const bool interleaved = node.flag("rotary_interleaved");
  if (node.flag("do_rotary")) {
    for (Sized* x : {&queries, &keys}) {
      x->value =
          rotate(node, *x, node.cast(node.input(9), type), node.cast(node.input(10), type), positions, interleaved);
    }
  }
  Value* kept = kept_steps(node, steps, queries[1], keys[1]);
  Value* all_keys = after_past(node, node.cast(node.input(3), type), "past_key", keys, kept, steps.total);
  Value* all_values = after_past(node, node.cast(node.input(4), type), "past_value", values, kept, steps.total);
  node.set_output(1, node.cast(all_keys, given));
  node.set_output(2, node.cast(all_values, given));

  dfp::Attention op = scaled_by(nonzero_scale(node));
  op.causal = op.heads_outer = true;
  Value* bias = lengthened(node, sparse_bias(node, queries, positions, steps.total), node.size(all_keys, 2));
  Value* y = node.add(op, {queries.value, all_keys, all_values, bias, steps.starts, steps.ends});
  node.set_output(0, node.cast(merge_heads(node, y, queries, queries[3]), given));
}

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
  const Steps steps = read_steps(node, queries, node.input(6), node.input(5), 1, "seqlens_k");

  const bool interleaved = node.flag("rotary_interleaved");
  if (node.flag("do_rotary")) {
    Value* positions = positions_of(node, steps, queries);
    for (Sized* x : {&queries, &keys}) {
      if (!same((*x)[1].dim, queries[1].dim)) positions = node.slice(positions, 1, node.ints({0}), sizes.list((*x)[1]));
      x->value =
          rotate(node, *x, node.cast(node.input(7), type), node.cast(node.input(8), type), positions, interleaved);
    }
  }

  // A past that is longer than the sequences is a buffer, which keeps its size.
  Value* kept = kept_steps(node, steps, queries[1], keys[1]);
  const auto next_cache = [&](Value* past, std::string_view role, const Sized& fresh) {
    past = past != nullptr ? node.cast(past, type)
                           : node.expand(node.like(fresh.value, 0), sizes.list({fresh[0], fresh[2], 0, fresh[3]}));
    return after_past(node, past, role, fresh, kept, steps.total);
  };
  Value* all_keys = next_cache(past_keys, "past_key", keys);
  Value* all_values = next_cache(past_values, "past_value", values);
  node.set_output(1, node.cast(all_keys, given));
  node.set_output(2, node.cast(all_values, given));

  if (bias != nullptr) {
    bias = sizes.require(node.cast(bias, type), "attention_bias", {{}, {}, queries[1], {{}, steps.total}}).value;
    bias = lengthened(node, bias, node.size(all_keys, 2));
  }
  Value* y = node.add(read_attention(node),
                      {queries.value, all_keys, all_values, bias, steps.starts, steps.ends, read_sinks(node, queries)});
  node.set_output(0, node.cast(merge_heads(node, y, queries, queries[3]), given));
}

}  // namespace mxflow::importer
