// Importing scaled dot-product attention.
#include "compiler/importer/operators/attention.h"

#include <cmath>

#include "compiler/importer/data_type.h"
#include "compiler/importer/half_precision.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

// The heads of a group become one longer head, so that they share its keys and values without a copy.
Value* join_groups(NodeContext& node, const Sized& x, Size groups) {
  if (same(x[1].dim, groups.dim)) return x.value;
  const Sizes sizes(node);
  const Size members = sizes.quotient(x[1], groups, "the number of query heads");
  const Sized whole_groups = sizes.require(x.value, "Q", {{}, sizes.product(groups, members), {}, {}});
  return sizes.reshape(whole_groups.value, {x[0], groups, sizes.product(members, x[2]), x[3]});
}

Sized grouped_product(NodeContext& node, const Sized& x, Value* matrices, Size groups, Size columns) {
  Sized product{node.matmul(join_groups(node, x, groups), matrices), {x[0], x[1], x[2], columns}};
  if (!same(x[1].dim, groups.dim)) product.value = Sizes(node).reshape(product.value, product.sizes);
  return product;
}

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
    return {q, k, sizes.require(node.input(2), "V", {k[0], k[1], k[2], {}})};
  }
  if (!query_heads || !key_heads) invalid("inputs of rank 3 need the attributes 'q_num_heads' and 'kv_num_heads'");
  const Sized q = split_heads(node, sizes.require_rank(node.input(0), "Q", 3), "Q", *query_heads);
  const Sized k = sizes.require(node.input(1), "K", {q[0], {}, sizes.product(*key_heads, q[3])});
  const Sized v = sizes.require(node.input(2), "V", {k[0], k[1], {}});
  return {q, split_heads(node, k, "K", *key_heads), split_heads(node, v, "V", *key_heads), true};
}

// From opset 24 on, a mask hides the keys that it is too short for. Before, its last axis broadcasts like the others.
Value* mask_bias(NodeContext& node, Value* mask, const Sized& scores) {
  const Sizes sizes(node);
  const ElementType type = scores.value->type().element;
  Value* keys = sizes.list(scores[3]);
  if (!mask->type().has_rank() || mask->type().rank() == 0) {
    mask = node.expand(mask, node.slice(node.concat({keys, node.shape(mask)}), 0, -1, ir::kToTheEnd));
  }
  const bool is_bool = mask->type().element == ElementType::kBool;
  Value* bias = is_bool ? bias_from(node, mask, type, -HUGE_VAL) : node.cast(mask, type);
  if (node.opset() < 24 || same(bias->type().dim(-1), scores[3].dim)) return bias;
  Value* missing = node.binary(dfp::BinaryFunction::kMaximum, node.minus(keys, node.size(bias, -1)), node.index(0));
  Value* pads = node.concat({node.ints({0}), missing});
  return node.add(dfp::Pad{}, {bias, pads, node.like(bias, -HUGE_VAL), node.ints({-1})});
}

// The sum of all masks, or null. The queries are the last of the keys that count where `lengths` says how many do.
Value* total_bias(NodeContext& node, const Sized& scores, Value* mask, Value* lengths, Size past_length) {
  const Sizes sizes(node);
  Value* total = mask != nullptr ? mask_bias(node, mask, scores) : nullptr;
  const auto include = [&](Value* bias) { total = total != nullptr ? node.plus(total, bias) : bias; };
  Value* offset = sizes.list(past_length);
  if (lengths != nullptr) {
    if (lengths->type().element != ElementType::kInt64) {
      invalid("nonpad_kv_seqlen must be int64, not {}", name_of(lengths->type().element));
    }
    lengths = node.unsqueeze(sizes.require(lengths, "nonpad_kv_seqlen", scores[0]).value, {1, 2, 3});
    Value* counts = node.less(node.iota(sizes.list(scores[3])), lengths);
    include(bias_from(node, counts, scores.value->type().element, -HUGE_VAL));
    offset = node.minus(lengths, sizes.list(scores[2]));
  }
  if (node.flag("is_causal")) include(causal_bias(node, scores, offset));
  return total;
}

// A precision that is the inputs' own changes nothing, so 16-bit inputs keep their float32 intermediates.
Value* softmax(NodeContext& node, Value* scores) {
  const ElementType type = scores->type().element;
  const std::optional<int64_t> number = node.find<int64_t>("softmax_precision");
  const ElementType precision = number ? element_type(*number) : type;
  if (!dfp::is_float(precision)) invalid("softmax_precision must be a floating type, not {}", name_of(precision));
  if (precision != node.input(0)->type().element) scores = cast_and_round(node, scores, precision);
  return node.cast(node.add(dfp::Softmax{}, {scores}), type);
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
  const ElementType type = working_type({node.input(0), node.input(1), past_keys});
  const ElementType value_type = working_type({node.input(2), past_values});
  const auto as = [&](const Sized& x, ElementType to) { return Sized{node.cast(x.value, to), x.sizes}; };

  const Inputs inputs = read_inputs(node);
  const Sized keys = after_past(node, past_keys, "past_key", inputs.keys);
  const Sized values = after_past(node, past_values, "past_value", inputs.values);
  node.set_output(1, keys.value);
  node.set_output(2, values.value);

  Sized scores = attention_scores(node, as(inputs.queries, type), as(keys, type), node.find<float>("scale"));
  std::array<Value*, 4> stages{scores.value};
  scores.value = apply_softcap(node, scores.value);
  stages[1] = scores.value;
  Value* bias = total_bias(node, scores, mask, lengths, Sizes(node).difference(keys[2], inputs.keys[2]));
  if (bias != nullptr) scores = add_bias(node, scores, bias);
  stages[2] = scores.value;
  stages[3] = scores.value = softmax(node, scores.value);
  Sized y = weighted_values(node, as(scores, value_type), as(values, value_type));

  // A query that may see no key gives zeros. The causal mask alone leaves it the first.
  if (mask != nullptr || lengths != nullptr) {
    Value* greatest = node.reduce(dfp::ReduceFunction::kMaximum, bias, {-1}, /*keep_dims=*/true);
    Value* sees_none = node.equal(greatest, node.like(bias, -HUGE_VAL));
    for (Value** x : {&y.value, &stages[3]}) *x = node.select(sees_none, node.like(*x, 0), *x);
  }
  node.set_output(0, node.cast(inputs.is_packed ? merge_heads(node, y) : y.value, given));
  node.set_output(3, node.cast(stages[shown], given));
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
  Value* split = sizes.reshape(x.value, {x[0], x[1], heads, head_size});
  return {node.transpose(split, {0, 2, 1, 3}), {x[0], heads, x[1], head_size}};
}

Value* merge_heads(NodeContext& node, const Sized& x) {
  const Sizes sizes(node);
  return sizes.reshape(node.transpose(x.value, {0, 2, 1, 3}), {x[0], x[2], sizes.product(x[1], x[3])});
}

void require_whole_past(const Value* past_keys, const Value* past_values) {
  if ((past_keys == nullptr) != (past_values == nullptr)) invalid("needs both past_key and past_value, or neither");
}

Sized after_past(NodeContext& node, Value* past, std::string_view role, const Sized& current) {
  if (past == nullptr) return current;
  const Sizes sizes(node);
  Sized all = sizes.require(past, role, {current[0], current[1], {}, current[3]});
  all.value = node.concat({all.value, current.value}, 2);
  all.sizes[2] = sizes.sum(all[2], current[2]);
  return all;
}

std::optional<float> nonzero_scale(NodeContext& node) {
  const float scale = node.real("scale", 0);
  return scale != 0 ? std::optional(scale) : std::nullopt;
}

Value* apply_softcap(NodeContext& node, Value* scores) {
  if (const float softcap = node.real("softcap", 0); softcap > 0) {
    Value* cap = node.like(scores, softcap);
    return node.times(node.unary(dfp::UnaryFunction::kTanh, node.over(scores, cap)), cap);
  }
  return scores;
}

Value* apply_scale(NodeContext& node, Value* x, std::optional<float> scale, Size head_size) {
  if (scale) return node.times(x, node.like(x, *scale));
  Value* root = node.unary(dfp::UnaryFunction::kSqrt, node.cast(Sizes(node).list(head_size), x->type().element));
  return node.times(x, node.over(node.like(x, 1), root));
}

Sized attention_scores(NodeContext& node, const Sized& queries, const Sized& keys, std::optional<float> scale) {
  const Sized scaled{apply_scale(node, queries.value, scale, queries[3]), queries.sizes};
  return grouped_product(node, scaled, node.transpose(keys.value, {0, 1, 3, 2}), keys[1], keys[2]);
}

Sized weighted_values(NodeContext& node, const Sized& weights, const Sized& values) {
  return grouped_product(node, weights, values.value, values[1], values[3]);
}

// The reshape fails if the bias made the scores grow.
Sized add_bias(NodeContext& node, const Sized& scores, Value* bias) {
  const dfp::TensorType expected{bias->type().element,
                                 dfp::Dims{scores[0].dim, scores[1].dim, scores[2].dim, scores[3].dim}};
  if (bias->type().has_rank() &&
      !compatible({expected.element, dfp::broadcast(*expected.shape, *bias->type().shape)}, expected)) {
    invalid("the mask's shape {} does not broadcast to {}", to_string(*bias->type().shape), to_string(*expected.shape));
  }
  return {Sizes(node).reshape(node.plus(scores.value, bias), scores.sizes), scores.sizes};
}

Value* bias_from(NodeContext& node, Value* allowed, ElementType type, double penalty) {
  return node.select(allowed, node.scalar(type, 0), node.scalar(type, penalty));
}

Value* causal_bias(NodeContext& node, const Sized& scores, Value* offset) {
  const Sizes sizes(node);
  Value* last_keys = node.plus(node.unsqueeze(node.iota(sizes.list(scores[2])), {1}), offset);
  Value* allowed = node.less_or_equal(node.iota(sizes.list(scores[3])), last_keys);
  return bias_from(node, allowed, scores.value->type().element, -HUGE_VAL);
}

OnnxOperators attention_operators() { return {{"Attention", import_attention, 23}}; }

}  // namespace mxflow::importer
