// Making and combining tensors of strings.
#include "compiler/importer/text.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>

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

void share_text(Builder& builder, llvm::ArrayRef<Item*> all) {
  ir::Values texts{all[0]->text};
  llvm::DenseMap<Value*, Value*> shifts;  // By text.
  Value* size = builder.reshape(builder.size(texts[0], 0), {});
  for (Item* strings : all.drop_front()) {
    if (strings->text == texts[0]) continue;
    // A sequence that a loop adds to keeps all the text that it is ever given.
    if (all[0]->sequence) *strings = compacted(builder, *strings);
    Value*& shift = shifts[strings->text];
    if (shift == nullptr) {
      shift = builder.times(size, builder.index(kSpanStart));
      size = builder.plus(size, builder.reshape(builder.size(strings->text, 0), {}));
      texts.push_back(strings->text);
    }
    strings->tensor = builder.plus(strings->tensor, shift);
  }
  Value* text = texts.size() == 1 ? texts[0] : builder.concat(texts);
  for (Item* strings : all) strings->text = text;
}

}  // namespace mxflow::importer
