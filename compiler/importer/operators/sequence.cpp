// Importing the operators on sequences and optionals.
#include "compiler/importer/sequence.h"

#include "compiler/importer/control_flow.h"
#include "compiler/importer/data_type.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

using ir::Builder;

Item required_item(NodeContext& node, size_t index) {
  Item item = node.any_item(index);
  if (!item.exists()) invalid("has too few inputs: input {} is required", index);
  return item;
}

Sequence::Ptr sequence_input(NodeContext& node, size_t index = 0) {
  required_item(node, index);
  const Item item = node.item(index);
  if (!item.sequence || item.is_present != nullptr) {
    invalid("input {} must be a sequence, not {}", index, item.is_present != nullptr ? "an optional" : "a tensor");
  }
  return item.sequence;
}

void set_sequence(NodeContext& node, Sequence::Ptr sequence) { node.set_item(0, {.sequence = std::move(sequence)}); }

void import_identity(NodeContext& node) { node.set_item(0, required_item(node, 0)); }

void import_empty(NodeContext& node) {
  const ElementKind kind = element_kind(node.integer("dtype", 1));
  node.set_item(0, as_kind(node, {.sequence = Sequence::empty(kind.holder)}, kind));
}

void import_construct(NodeContext& node) {
  set_sequence(node, Sequence::of(node, node.input(0)->type().element, node.all_inputs()));
}

void import_length(NodeContext& node) { node.set_output(sequence_input(node)->length(node)); }

void import_at(NodeContext& node) { node.set_output(sequence_input(node)->at(node, node.input(1))); }

void import_insert(NodeContext& node) {
  const Sequence::Ptr sequence = sequence_input(node);
  Value* position = node.optional_input(2);
  set_sequence(node, position != nullptr ? sequence->insert(node, node.input(1), position)
                                         : sequence->append(node, node.input(1)));
}

void import_erase(NodeContext& node) {
  Value* position = node.optional_input(1);
  set_sequence(node, sequence_input(node)->erase(node, position != nullptr ? position : node.index(-1)));
}

// Sequences whose tensors at each position, of `count` in all, are what `make` gives for it.
Items generate(Builder& builder, Value* count, llvm::function_ref<ir::Values(Builder&, Value* position)> make) {
  // Only the tensors tell their element types, so one round is built aside to learn them.
  Items empty;
  {
    ir::Region aside;
    Builder trial = builder.in(aside);
    for (const Value* tensor : make(trial, aside.add_argument(dfp::TensorType::of(ElementType::kInt64, {})))) {
      empty.push_back({.sequence = Sequence::empty(tensor->type().element)});
    }
  }
  const auto iterate = [&](Builder& inner, Value* position, const Items& current) {
    Iteration next;
    for (Value* tensor : make(inner, position)) {
      next.carried.push_back({.sequence = current[next.carried.size()].sequence->append(inner, tensor)});
    }
    return next;
  };
  return build_loop(builder, count, nullptr, empty, iterate).carried;
}

// The sizes of the parts, as a list. A scalar is the size of all but the last.
Value* part_sizes(NodeContext& node, Value* whole, Value* split) {
  const std::array facts{&std::as_const(split->fact)};
  dfp::Operands(facts).require_indices(0);
  if (NodeContext::rank_of(split) > 1) {
    invalid("the split must be a scalar or a list, not {}", to_string(split->type()));
  }
  split = node.cast(split, ElementType::kInt64);
  if (split->type().rank() == 1) return split;
  split = provided(node, split, node.less(node.index(0), split), "the size of the parts must be above 0");
  // No axis is longer, and so the sum below cannot overflow.
  split = node.binary(dfp::BinaryFunction::kMinimum, split, node.index(dfp::kMaxElements));
  Value* count = node.over(node.plus(whole, node.minus(split, node.index(1))), split);
  if (const std::optional<Ints> known = ir::known_numbers(*count)) count = node.index(known->front());
  return node.binary(dfp::BinaryFunction::kMinimum, split, node.minus(whole, node.times(node.iota(count), split)));
}

void import_split_to_sequence(NodeContext& node) {
  Value* x = node.input(0);
  Value* split = node.optional_input(1);
  const int64_t axis = node.integer("axis", 0);
  // ONNX has `keepdims` count only without a split, but PyTorch writes `unbind` with a split of 1.
  const bool may_be_one =
      split == nullptr || (NodeContext::rank_of(split) == 0 && ir::known_numbers(*split).value_or(Ints{1}) == Ints{1});
  const bool keeps_axis = node.flag("keepdims", true) || !may_be_one;
  Value* whole = node.gather(node.shape(x), node.index(axis));
  Value* sizes = part_sizes(node, whole, split != nullptr ? split : node.index(1));
  const auto finish = [&](Builder& builder, Value* part) { return keeps_axis ? part : builder.squeeze(part, {axis}); };

  const dfp::Dim count = sizes->type().dim(0);
  if (count.is_number() && count.number() > 0 && count.number() <= Sequence::kLongestList) {
    ir::Values parts = node.node(dfp::Split{axis, count.number()}, {x, sizes})->outputs();
    for (Value*& part : parts) part = finish(node, part);
    return set_sequence(node, Sequence::of(node, x->type().element, parts));
  }
  const bool are_slices = split == nullptr || (split->type().rank() == 0 && ir::known_numbers(*split) == Ints{1});
  if (are_slices && x->type().has_rank() && x->type().rank() < dfp::kMaxRank) {
    const int64_t from_front = dfp::normalize_axis(axis, x->type().rank());
    Value* stack = move_axis(node, x, from_front, 0);
    return set_sequence(node, Sequence::unstack(node, keeps_axis ? node.unsqueeze(stack, {from_front + 1}) : stack));
  }
  Value* adds_up = node.equal(node.reduce(dfp::ReduceFunction::kSum, sizes, {0}), whole);
  Value* are_sizes = node.less_or_equal(node.index(0), node.reduce(dfp::ReduceFunction::kMinimum, sizes, {0}));
  Value* length = provided(node, node.size(sizes, 0), node.binary(dfp::BinaryFunction::kAnd, adds_up, are_sizes),
                           "the sizes of the parts do not add up to the whole");
  const auto cut = [&](Builder& inner, Value* position) {
    Value* before = inner.slice(sizes, 0, inner.ints({0}), inner.reshape(position, {1}));
    Value* start = inner.reduce(dfp::ReduceFunction::kSum, before, {0}, true);
    return ir::Values{finish(inner, inner.slice(x, axis, start, inner.plus(start, inner.gather(sizes, position))))};
  };
  node.set_item(0, generate(node, length, cut)[0]);
}

void import_concat_from_sequence(NodeContext& node) {
  const Sequence::Ptr sequence = sequence_input(node);
  const auto axis = node.require<int64_t>("axis");
  const bool new_axis = node.flag("new_axis");
  const auto part = [&](Builder& builder, Value* position) {
    Value* tensor = sequence->at(builder, position);
    return new_axis ? builder.unsqueeze(tensor, {axis}) : tensor;
  };
  if (const ir::Values* tensors = sequence->tensors()) {
    if (tensors->empty()) invalid("the sequence is empty");
    ir::Values parts;
    while (parts.size() < tensors->size()) parts.push_back(part(node, node.index(std::ssize(parts))));
    return node.set_output(node.add(dfp::Concat{axis}, parts));
  }
  const bool has_rank = sequence->tensor_type() && sequence->tensor_type()->has_rank();
  const int64_t rank = has_rank ? sequence->tensor_type()->rank() + (new_axis ? 1 : 0) : 0;
  if ((has_rank ? dfp::normalize_axis(axis, rank) : axis) == 0) {
    return node.set_output(sequence->join_in_front(node, new_axis));
  }
  if (new_axis && has_rank) return node.set_output(move_axis(node, sequence->join_in_front(node, true), 0, axis));
  const auto iterate = [&](Builder& inner, Value* iteration, const Items& joined) {
    return Iteration{
        .carried = {{inner.concat({joined[0].tensor, part(inner, inner.plus(iteration, inner.index(1)))}, axis)}}};
  };
  Value* length = sequence->length(node);
  Value* first = part(node, provided(node, node.index(0), node.less(node.index(0), length), "the sequence is empty"));
  node.set_item(0, build_loop(node, node.minus(length, node.index(1)), nullptr, {{first}}, iterate).carried[0]);
}

void import_map(NodeContext& node) {
  const auto body = node.require<Subgraph>("body");
  if (body.input_count != node.input_count() || body.output_shapes.size() != node.output_count()) {
    invalid("its body must have as many inputs and outputs as the node");
  }
  Value* length = sequence_input(node)->length(node);
  Items inputs;
  for (size_t index = 0; index < node.input_count(); ++index) {
    inputs.push_back(node.item(index).sequence ? Item{.sequence = sequence_input(node, index)}
                                               : Item{node.input(index)});
    if (index == 0 || !inputs.back().sequence) continue;
    length = provided(node, length, node.equal(length, inputs.back().sequence->length(node)),
                      "the sequences differ in length");
  }
  const auto apply = [&](Builder& inner, Value* position) {
    Items arguments;
    for (const Item& input : inputs) {
      arguments.push_back(input.sequence ? Item{input.sequence->at(inner, position)} : input);
    }
    return tensors_in(body.read(inner.region(), arguments));
  };
  const Items results = generate(node, length, apply);
  for (size_t index = 0; index < results.size(); ++index) node.set_item(index, results[index]);
}

void import_optional(NodeContext& node) {
  const Item given = node.any_item(0);
  if (given.map) unsupported("an optional map is not supported");
  const std::optional<Item> empty = node.find<Item>("type");
  if (!given.exists() && !empty) invalid("needs an input or the attribute 'type'");
  if (given.is_present != nullptr) invalid("an optional cannot hold another");
  Item optional = given.exists() ? given : *empty;
  optional.is_present = node.scalar(ElementType::kBool, given.exists() ? 1 : 0);
  node.set_item(0, optional);
}

void import_has_element(NodeContext& node) {
  const Item item = node.any_item(0);
  node.set_output(item.is_present != nullptr ? item.is_present
                                             : node.scalar(ElementType::kBool, item.exists() ? 1 : 0));
}

void import_get_element(NodeContext& node) {
  Item item = required_item(node, 0);
  Value* is_present = std::exchange(item.is_present, nullptr);
  const auto pass = [&](Builder& /*inner*/) { return Items{item}; };
  const auto refuse = [](Builder& /*inner*/) -> Items { invalid("the optional has no element"); };
  node.set_item(0, is_present != nullptr ? build_if(node, is_present, pass, refuse)[0] : item);
}

}  // namespace

OnnxOperators sequence_operators() {
  return {
      {"ConcatFromSequence", import_concat_from_sequence, 11},
      {"Identity", import_identity},
      {"Optional", import_optional, 15},
      {"OptionalGetElement", import_get_element, 15},
      {"OptionalHasElement", import_has_element, 15},
      {"SequenceAt", import_at, 11},
      {"SequenceConstruct", import_construct, 11},
      {"SequenceEmpty", import_empty, 11},
      {"SequenceErase", import_erase, 11},
      {"SequenceInsert", import_insert, 11},
      {"SequenceLength", import_length, 11},
      {"SequenceMap", import_map, 17},
      {"SplitToSequence", import_split_to_sequence, 11},
  };
}

}  // namespace mxflow::importer
