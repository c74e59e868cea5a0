// Importing rotary position embeddings.
#include <algorithm>

#include "compiler/importer/operators/attention.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

// An input of [batch, heads, length, head size] or [batch, length, heads * head size], and how to rotate it.
class Rotation {
 public:
  // `head_size` serves where the attributes do not tell the heads of an input of rank 3.
  Rotation(NodeContext& node, Size head_size) : node_(&node), sizes_(node), interleaved_(node.flag("interleaved")) {
    const int64_t rotated = node.integer("rotary_embedding_dim", 0);
    const int64_t heads = node.integer("num_heads", 0);
    if (heads < 0 || rotated < 0) invalid("num_heads and rotary_embedding_dim must not be negative");
    const bool has_head_size = !head_size.is_any() && rotated == 0;
    Value* x = node.input(0);
    is_packed_ = (x->type().has_rank() || heads > 0 || has_head_size) && NodeContext::rank_of(x) == 3;
    given_ = x_ = sizes_.require_rank(x, "the input", is_packed_ ? 3 : 4);
    if (is_packed_) {
      if (heads == 0 && !has_head_size) invalid("an input of rank 3 needs the attribute 'num_heads'");
      const Size count = heads > 0 ? heads : sizes_.quotient(given_[2], head_size, "the hidden size");
      x_.sizes = {given_[0], given_[1], count, sizes_.quotient(given_[2], count, "the hidden size")};
      x_.value = sizes_.reshape(given_.value, x_.sizes);
    }
    if (x_[3].dim.is_number() && rotated > x_[3].dim.number()) {
      invalid("rotary_embedding_dim is {}, but the head size is only {}", rotated, x_[3].dim.number());
    }
    pairs_ = sizes_.quotient(rotated > 0 ? rotated : x_[3], 2, "the rotated size");
  }

  // For an x that has its heads already.
  Rotation(NodeContext& node, const Sized& x, Size pairs, bool interleaved)
      : node_(&node), sizes_(node), interleaved_(interleaved), given_(x), x_(x), pairs_(pairs) {}

  Size length() const { return x_[is_packed_ ? 1 : 2]; }

  // With positions, the tables have a row for each position, and otherwise one for each step of each sequence.
  Value* apply(Value* cosines, Value* sines, Value* positions) const {
    const ElementType type = working_type({x_.value, cosines, sines});
    Value* cos = node_->cast(angles(cosines, "cos_cache", positions), type);
    Value* sin = node_->cast(angles(sines, "sin_cache", positions), type);
    Value* turned = node_->add(dfp::Rotary{.interleaved = interleaved_}, {node_->cast(x_.value, type), cos, sin});
    return node_->cast(sizes_.reshape(turned, given_.sizes), x_.value->type().element);
  }

 private:
  // One sequence's angles may serve the whole batch.
  Value* angles(Value* table, std::string_view role, Value* positions) const {
    Value* rows = nullptr;
    if (positions != nullptr) {
      positions = sizes_.require(positions, "position_ids", {{}, length()}).value;
      rows = node_->gather(sizes_.require(table, role, {{}, pairs_}).value, positions);
    } else {
      rows = sizes_.require(table, role, {{}, length(), pairs_}).value;
    }
    const dfp::Dim batch = rows->type().dim(0);
    if (conflict(batch, 1) && conflict(batch, x_[0].dim)) {
      invalid("there are angles for {} sequences, but the input has {}", batch.number(), x_[0].dim.number());
    }
    return node_->unsqueeze(rows, {is_packed_ ? 2 : 1});
  }

  NodeContext* node_;
  Sizes sizes_;
  bool interleaved_;
  bool is_packed_ = true;  // Whether the steps come before the heads.
  Sized given_;
  Sized x_;  // Of rank 4.
  Size pairs_;
};

void import_rotary_embedding(NodeContext& node) {
  node.set_output(Rotation(node, {}).apply(node.input(1), node.input(2), node.optional_input(3)));
}

Rotation read_microsoft_rotation(NodeContext& node) {
  node.flag("is_packed_batching");  // It only allows more steps than the tables have rows.
  if (node.real("scale", 1) != 1) unsupported("a scale other than 1 is not implemented");
  const Sizes sizes(node);
  return {node, sizes.product(sizes.require_rank(node.input(2), "cos_cache", 2)[1], 2)};
}

void import_microsoft_rotary_embedding(NodeContext& node) {
  const Sizes sizes(node);
  const Rotation rotation = read_microsoft_rotation(node);
  Value* positions = node.input(1);
  // A single number is the first step's position.
  if (NodeContext::rank_of(positions) < 2) {
    Value* steps = node.iota(sizes.list(rotation.length()));
    positions = node.plus(node.reshape(positions, {1, 1}), steps);
  }
  node.set_output(rotation.apply(node.input(2), node.input(3), positions));
}

// For each column of the tables, which of a step's three positions picks its row: that in time, in height or in width.
Value* position_streams(NodeContext& node, Value* table) {
  const Ints sections = node.require<Ints>("mrope_section");
  if (sections.size() != 3 ||
      std::ranges::any_of(sections, [](int64_t size) { return size < 0 || size > dfp::kMaxElements; })) {
    invalid("mrope_section must be three sizes, not {}", dfp::to_string(sections));
  }
  Value* count = node.size(table, 1);
  Value* fits = are_equal(node, count, node.index(sections[0] + sections[1] + sections[2]));
  Value* columns = node.iota(provided(node, count, fits, "mrope_section must add up to the columns of cos_cache"));
  if (!node.flag("mrope_layout")) {
    Value* later = node.select(node.less(columns, node.index(sections[0] + sections[1])), node.index(1), node.index(2));
    return node.select(node.less(columns, node.index(sections[0])), node.index(0), later);
  }
  Value* turns = node.binary(dfp::BinaryFunction::kModulo, columns, node.index(3));
  Value* is_within = node.less(node.over(columns, node.index(3)), node.gather(node.ints(sections), turns));
  return node.select(is_within, turns, node.index(0));
}

void import_multimodal_rotary_embedding(NodeContext& node) {
  const Sizes sizes(node);
  const Rotation rotation = read_microsoft_rotation(node);
  const Sized given =
      sizes.require(node.cast(as_integer(node.input(1)), ElementType::kInt64), "position_ids", {3, {}, {}});
  Value* positions =
      provided(node, given.value, node.less_or_equal(node.index(0), given.value), "a position is negative");
  Value* rows = node.gather(node.transpose(positions, {1, 2, 0}), position_streams(node, node.input(2)), 2);
  const Size columns = sizes.require_rank(node.input(2), "cos_cache", 2)[1];
  rows = sizes.reshape(rows, {sizes.product(given[1], given[2]), columns});
  const auto angles = [&](size_t index) {
    return sizes.reshape(node.add(dfp::GatherElements{0}, {node.input(index), rows}), {given[1], given[2], columns});
  };
  Value* cosines = angles(2);
  node.set_output(rotation.apply(cosines, angles(3), nullptr));
}

}  // namespace

Value* rotate(NodeContext& node, const Sized& x, Value* cosines, Value* sines, Value* positions, bool interleaved) {
  const Size pairs = Sizes(node).require_rank(cosines, "cos_cache", 2)[1];
  return Rotation(node, x, pairs, interleaved).apply(cosines, sines, positions);
}

OnnxOperators rotary_embedding_operators() {
  return {
      {"RotaryEmbedding", import_rotary_embedding, 23},
      {"com.microsoft.MRotaryEmbedding", import_multimodal_rotary_embedding, 1, "`scale`"},
      {"com.microsoft.RotaryEmbedding", import_microsoft_rotary_embedding, 1, "`scale`"},
  };
}

}  // namespace mxflow::importer
