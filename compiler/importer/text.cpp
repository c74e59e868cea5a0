// Making and combining tensors of strings.
#include "compiler/importer/text.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/ordering.h"
#include "dfp-format/core/ops/text.h"

namespace mxflow::importer {

using dfp::kSpanStart;
using ir::Builder;
using ir::Value;

Item constant_strings(ir::Graph& graph, const Strings& strings, std::optional<dfp::Ints> shape) {
  dfp::Ints spans;
  std::string text;
  for (const std::string& string : strings) {
    spans.push_back(std::ssize(text) * kSpanStart + std::ssize(string));
    text += string;
  }
  if (!shape) shape = {std::ssize(spans)};
  return {.tensor = graph.add_constant(dfp::share(dfp::tensor_from_ints(ElementType::kInt64, *shape, spans))),
          .text = graph.add_constant(
              dfp::share(Tensor(TensorView{ElementType::kUint8, dfp::Ints{std::ssize(text)}, text.data()})))};
}

Strings known_strings(const Item& strings) {
  const auto* text = reinterpret_cast<const char*>(strings.text->constant()->bytes().data());
  Strings all;
  for (const int64_t span : strings.tensor->constant()->elements<int64_t>()) {
    all.emplace_back(std::string_view(text + span / kSpanStart, span % kSpanStart));
  }
  return all;
}

Item as_kind(Builder& builder, Item holder, const ElementKind& kind) {
  holder.narrow = kind.narrow;
  if (kind.is_string) holder.text = builder.constant(Tensor(ElementType::kUint8, dfp::Ints{0}));
  return holder;
}

Value* lengths_of(Builder& builder, const Item& strings) {
  return builder.binary(dfp::BinaryFunction::kAnd, strings.tensor, builder.index(kSpanStart - 1));
}

Value* total_length(Builder& builder, const Item& strings) {
  return builder.reduce(dfp::ReduceFunction::kSum, builder.reshape(lengths_of(builder, strings), {-1}), {0}, true);
}

Item strings_from(Builder& builder, Value* lengths, Value* text) {
  Value* starts = builder.add(dfp::Cumulate{.exclusive = true}, {builder.reshape(lengths, {-1}), builder.index(0)});
  starts = builder.reshape_to(starts, {builder.shape(lengths)});
  return {.tensor = builder.plus(lengths, builder.times(starts, builder.index(kSpanStart))), .text = text};
}

Item compacted(Builder& builder, const Item& strings) {
  return strings_from(builder, lengths_of(builder, strings),
                      builder.add(dfp::JoinText{}, {strings.tensor, strings.text, total_length(builder, strings)}));
}

std::pair<Value*, Value*> start_and_rest(Builder& builder, Value* text) {
  const ir::Node* node = text->producer();
  if (node != nullptr && node->as<dfp::Concat>() && node->input_count() == 2) return {node->input(0), node->input(1)};
  return {text, builder.constant(Tensor(ElementType::kUint8, dfp::Ints{0}))};
}

// The result is the first text's start and then all the rest, so that a loop appends to a sequence's text in place.
void share_text(Builder& builder, llvm::ArrayRef<Item*> all) {
  if (llvm::all_of(all, [&](const Item* strings) { return strings->text == all[0]->text; })) return;
  // Texts that hold each other would double with each mixing.
  for (Item* strings : all) {
    if (strings->sequence || (strings->text == all[0]->text && all[0]->sequence)) continue;
    const ir::Node* maker = strings->text->producer();
    const bool is_small = strings->text->is_constant() || (maker != nullptr && maker->as<dfp::JoinText>());
    if (!is_small || all[0]->sequence) *strings = compacted(builder, *strings);
  }
  const auto size_of = [&](Value* text) { return builder.reshape(builder.size(text, 0), {}); };
  const auto [start, rest] = start_and_rest(builder, all[0]->text);
  ir::Values later{rest};
  llvm::DenseMap<Value*, Value*> shifts;  // By text.
  Value* size = builder.plus(size_of(start), size_of(rest));
  for (Item* strings : all.drop_front()) {
    if (strings->text == all[0]->text) continue;
    Value*& shift = shifts[strings->text];
    if (shift == nullptr) {
      shift = builder.times(size, builder.index(kSpanStart));
      size = builder.plus(size, size_of(strings->text));
      later.push_back(strings->text);
    }
    strings->tensor = builder.plus(strings->tensor, shift);
  }
  Value* text = builder.concat({start, builder.concat(later)});
  for (Item* strings : all) strings->text = text;
}

}  // namespace mxflow::importer
