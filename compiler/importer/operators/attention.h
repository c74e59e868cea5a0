// The steps that the attention operators share. Tensors with heads are [batch, heads, length, head size].
#pragma once

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/sizes.h"

namespace mxflow::importer {

// A number of heads, which must be positive.
std::optional<int64_t> find_heads(NodeContext& node, std::string_view name);
int64_t require_heads(NodeContext& node, std::string_view name);

// From [batch, length, heads * head size], and back.
Sized split_heads(NodeContext& node, const Sized& x, std::string_view role, int64_t heads);
Value* merge_heads(NodeContext& node, const Sized& x);

// Throws if only one of them is null.
void require_whole_past(const Value* past_keys, const Value* past_values);

// The keys or values of earlier steps, which may be null, followed by the current ones.
Sized after_past(NodeContext& node, Value* past, std::string_view role, const Sized& current);

// The attribute 'scale' of an operator for which 0 stands for none.
std::optional<float> nonzero_scale(NodeContext& node);

// The scores, squashed to within the attribute 'softcap' if that is positive.
Value* apply_softcap(NodeContext& node, Value* scores);

// x times the scale, or without one divided by the root of the head size.
Value* apply_scale(NodeContext& node, Value* x, std::optional<float> scale, Size head_size);

// [batch, query heads, queries, keys]. Each head of the keys, and of the values, serves a run of the queries' heads.
Sized attention_scores(NodeContext& node, const Sized& queries, const Sized& keys, std::optional<float> scale);
Sized weighted_values(NodeContext& node, const Sized& weights, const Sized& values);

// The scores plus a bias, which must broadcast to them.
Sized add_bias(NodeContext& node, const Sized& scores, Value* bias);

// A bias that is 0 where `allowed` is true, and `penalty` elsewhere.
Value* bias_from(NodeContext& node, Value* allowed, ElementType type, double penalty);

// The bias that lets query i see the keys up to i + offset. The offset is an int64 that broadcasts to the scores.
Value* causal_bias(NodeContext& node, const Sized& scores, Value* offset);

// Turns the leading elements of each head by the angles at `positions`, which is [batch or 1, length]. The tables have
// a row for each position and a column for each pair of elements.
Value* rotate(NodeContext& node, const Sized& x, Value* cosines, Value* sines, Value* positions, bool interleaved);

// It has a file of its own.
void import_group_query_attention(NodeContext& node);

}  // namespace mxflow::importer
