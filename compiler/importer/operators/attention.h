// The steps that the attention operators share. Tensors with heads are [batch, length, heads, head size].
#pragma once

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/sizes.h"
#include "dfp-format/core/ops/attention.h"

namespace mxflow::importer {

// A number of heads, which must be positive.
std::optional<int64_t> find_heads(NodeContext& node, std::string_view name);
int64_t require_heads(NodeContext& node, std::string_view name);

// From [batch, length, heads * head size].
Sized split_heads(NodeContext& node, const Sized& x, std::string_view role, int64_t heads);
// To that, from what attention made of the queries and of values of that width.
Value* merge_heads(NodeContext& node, Value* y, const Sized& queries, Size width);
// Between this layout and a cache's, [batch, heads, length, head size].
Sized swap_heads(NodeContext& node, const Sized& x);

// Throws if only one of them is null.
void require_whole_past(const Value* past_keys, const Value* past_values);

// A cache of the earlier steps, which may be null, and then the current ones. The last two are as in dfp::AppendSteps.
Value* after_past(NodeContext& node, Value* past, std::string_view role, const Sized& current, Value* starts = nullptr,
                  Value* total = nullptr);

// With that scale, or without one divided by the root of the head size.
dfp::Attention scaled_by(std::optional<float> scale);
// The attribute 'scale' of an operator for which 0 stands for none.
std::optional<float> nonzero_scale(NodeContext& node);
// The attribute 'softcap', or 0 for none.
float soft_cap(NodeContext& node);

// A bias that is 0 where `allowed` is true, and `penalty` elsewhere.
Value* bias_from(NodeContext& node, Value* allowed, ElementType type, double penalty);
// The bias, which hides the keys that it is too short for. `keys` is a list of one.
Value* lengthened(NodeContext& node, Value* bias, Value* keys);

// Turns the leading elements of each head by the angles at `positions`, which is [batch or 1, length]. The tables have
// a row for each position and a column for each pair of elements.
Value* rotate(NodeContext& node, const Sized& x, Value* cosines, Value* sines, Value* positions, bool interleaved);

// These have files of their own.
void import_flex_attention(NodeContext& node);
void import_group_query_attention(NodeContext& node);
void import_sparse_attention(NodeContext& node);

}  // namespace mxflow::importer
