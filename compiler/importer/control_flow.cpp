// Building branches and loops over tensors, sequences and optionals.
#include "compiler/importer/control_flow.h"

#include "compiler/importer/node_context.h"
#include "compiler/importer/sequence.h"
#include "compiler/ir/branches.h"
#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/core/ops/control.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

using dfp::Ints;
using dfp::TensorType;
using ir::Builder;
using ir::Value;
using Regions = std::vector<std::unique_ptr<ir::Region>>;

// Whether the item is an optional tensor that surely has no element.
bool is_stand_in(const Item& item) {
  return item.tensor != nullptr && item.is_present != nullptr && ir::known_numbers(*item.is_present) == Ints{0};
}

// How an item passes into or out of a region, as one to four tensors.
struct Form {
  ElementKind kind;
  std::optional<TensorType> type;  // Of the tensor, or as Sequence::tensor_type.
  bool is_sequence;
  bool is_optional;
  bool is_absent;  // It has held only stand-ins, whose rank means nothing.

  explicit Form(const Item& item)
      : kind(item.kind()),
        type(item.sequence ? item.sequence->tensor_type() : item.tensor->type()),
        is_sequence(item.sequence != nullptr),
        is_optional(item.is_present != nullptr),
        is_absent(is_stand_in(item)) {}

  bool operator==(const Form&) const = default;

  std::string describe() const { return fmt::format("a {} of {}", is_sequence ? "sequence" : "tensor", kind.name()); }

  // Makes room for the item too.
  void widen(const Item& item) {
    const Form other(item);
    if (other.kind != kind || other.is_sequence != is_sequence) {
      invalid("one value cannot be both {} and {}", describe(), other.describe());
    }
    if (is_absent == other.is_absent) {
      type = importer::join(type, other.type);
    } else {
      if (is_absent) type = other.type;
      if (type->has_rank()) type->shape = dfp::Dims(type->rank());
      is_absent = false;
    }
    is_optional |= other.is_optional;
  }

  void take_apart(Builder& builder, const Item& item, ir::Values& parts) const {
    // Otherwise a loop could double a text in every iteration.
    const Item strings = kind.is_string && !is_sequence ? compacted(builder, item) : item;
    if (is_sequence) {
      const Sequence::Packed packed = item.sequence->pack(builder);
      parts.insert(parts.end(), {packed.elements, packed.layouts});
    } else if (is_stand_in(item) && !is_absent && type->has_rank()) {
      parts.push_back(builder.expand(builder.scalar(kind.holder, 0), builder.ints(Ints(type->rank(), 0))));
    } else {
      parts.push_back(strings.tensor);
    }
    if (kind.is_string) parts.push_back(strings.text);
    if (is_optional) {
      parts.push_back(item.is_present != nullptr ? item.is_present : builder.scalar(ElementType::kBool, 1));
    }
  }

  void add_arguments(ir::Region& region) const {
    if (is_sequence) {
      region.add_argument({kind.holder, dfp::Dims(1)});
      region.add_argument({ElementType::kInt64, dfp::Dims{dfp::Dim(), Sequence::kLayoutWidth}});
    } else {
      region.add_argument(*type);
    }
    if (kind.is_string) region.add_argument({ElementType::kUint8, dfp::Dims(1)});
    if (is_optional) region.add_argument(TensorType::of(ElementType::kBool, {}));
  }

  // Takes its parts from the front.
  Item put_together(llvm::ArrayRef<Value*>& parts) const {
    const auto next = [&] { return std::exchange(parts, parts.drop_front()).front(); };
    Item item{next()};
    if (is_sequence) item = {.sequence = Sequence::of({item.tensor, next()}, type)};
    item.narrow = kind.narrow;
    if (kind.is_string) item.text = next();
    if (is_optional) item.is_present = next();
    return item;
  }
};

using Forms = std::vector<Form>;

void widen(Forms& forms, const Items& items) {
  if (forms.size() != items.size()) {
    invalid("a graph gives {} values where {} are expected", items.size(), forms.size());
  }
  for (size_t index = 0; index < forms.size(); ++index) forms[index].widen(items[index]);
}

ir::Values take_apart(Builder builder, const Forms& forms, const Items& items) {
  ir::Values parts;
  for (size_t index = 0; index < forms.size(); ++index) forms[index].take_apart(builder, items[index], parts);
  return parts;
}

Items put_together(const Forms& forms, llvm::ArrayRef<Value*>& parts) {
  Items items;
  for (const Form& form : forms) items.push_back(form.put_together(parts));
  return items;
}

void add_results(ir::Region& region, const ir::Values& results) {
  for (Value* result : results) region.add_result(result);
}

// Throws the message of a check in the region that surely fails.
void refuse_if_doomed(ir::Region& region) {
  for (const ir::Node& node : region.nodes()) {
    const auto* check = node.as<dfp::Require>();
    if (check != nullptr && node.input(0)->type().shape == dfp::Dims() &&
        ir::known_numbers(*node.input(1)) == Ints{0}) {
      invalid("{}: {}", node.describe(), check->message);
    }
  }
}

// What follows a check that fails has made-up types, which must neither reach the results nor be refused.
Items build_branch(Builder builder, Branch branch) {
  Items results;
  try {
    results = branch(builder);
  } catch (const Error&) {
    refuse_if_doomed(builder.region());
    throw;
  }
  refuse_if_doomed(builder.region());
  return results;
}

// Leaves only what was appended in two sequences that start alike, and gives what came before. Otherwise it gives
// nothing.
Item take_shared_start(Builder& builder, Item& a, Item& b) {
  if (!a.sequence->shares_start(*b.sequence)) return {};
  Item start{.sequence = a.sequence};
  for (Item* item : {&a, &b}) item->sequence = item->sequence->appended(builder);
  if (a.text == nullptr) return start;
  const auto [first, rest] = start_and_rest(builder, a.text);
  const auto [other_first, other_rest] = start_and_rest(builder, b.text);
  if (first == other_first) std::tie(start.text, a.text, b.text) = std::tuple(first, rest, other_rest);
  return start;
}

Regions make_regions(size_t count) {
  Regions regions;
  while (regions.size() < count) regions.push_back(std::make_unique<ir::Region>());
  return regions;
}

}  // namespace

Items build_if(Builder& builder, Value* condition, Branch then_branch, Branch else_branch) {
  const std::array branches{then_branch, else_branch};
  const std::optional<Ints> known = ir::known_numbers(*condition);
  if (known && known->size() == 1 && condition->type().element == ElementType::kBool) {
    return branches[known->front() != 0 ? 0 : 1](builder);
  }
  Regions regions = make_regions(2);
  std::array<Items, 2> results;
  Forms forms;
  for (const size_t side : {0, 1}) {
    ir::work_on_branch(*regions[side],
                       [&] { results[side] = build_branch(builder.in(*regions[side]), branches[side]); });
    if (results[side].empty()) continue;
    if (forms.empty()) forms = Forms(results[side].begin(), results[side].end());
    widen(forms, results[side]);
  }
  ir::require_a_working_branch(*regions[0], *regions[1]);
  // Of a sequence that the branches at most append to, only the new tensors pass through.
  Items starts(forms.size());
  for (size_t index = 0; index < std::min(results[0].size(), results[1].size()); ++index) {
    if (forms[index].is_sequence) starts[index] = take_shared_start(builder, results[0][index], results[1][index]);
  }
  for (const size_t side : {0, 1}) {
    if (!results[side].empty()) {
      add_results(*regions[side], take_apart(builder.in(*regions[side]), forms, results[side]));
    }
  }
  const ir::Values outputs = builder.node(dfp::If{}, {condition}, std::move(regions))->outputs();
  llvm::ArrayRef<Value*> parts = outputs;
  Items items = put_together(forms, parts);
  for (size_t index = 0; index < items.size(); ++index) {
    if (starts[index].sequence) items[index].sequence = starts[index].sequence->with_appended(*items[index].sequence);
    if (starts[index].text != nullptr) items[index].text = builder.concat({starts[index].text, items[index].text});
  }
  return items;
}

LoopResults build_loop(Builder& builder, Value* limit, Value* condition, const Items& carried, LoopBody body) {
  // The body is built for the carried values as they start. If it gives others, it is built again for both. Each round
  // forgets something, so this ends.
  Forms forms(carried.begin(), carried.end());
  while (true) {
    Regions regions = make_regions(1);
    ir::Region& region = *regions[0];
    Builder inner = builder.in(region);
    Value* iteration = region.add_argument(TensorType::of(ElementType::kInt64, {}));
    for (const Form& form : forms) form.add_arguments(region);
    const ir::Values arguments = region.arguments();
    llvm::ArrayRef<Value*> parts = llvm::ArrayRef<Value*>(arguments).drop_front();
    const Iteration next = body(inner, iteration, put_together(forms, parts));
    const Forms assumed = forms;
    widen(forms, next.carried);
    if (forms != assumed) continue;

    Value* always = builder.scalar(ElementType::kBool, 1);
    region.add_result(next.goes_on != nullptr ? next.goes_on : always);
    add_results(region, take_apart(inner, forms, next.carried));
    add_results(region, next.rows);
    ir::Values operands{limit != nullptr ? limit : builder.index(ir::kToTheEnd),
                        condition != nullptr ? condition : always};
    llvm::append_range(operands, take_apart(builder, forms, carried));
    const ir::Values outputs = builder.node(dfp::Loop{}, operands, std::move(regions))->outputs();
    parts = outputs;
    LoopResults results{put_together(forms, parts)};
    results.stacked.assign(parts.begin(), parts.end());
    // ONNX gives a result the type that the body gives it, also if it starts as an optional.
    for (size_t index = 0; index < carried.size(); ++index) {
      if (next.carried[index].is_present == nullptr) results.carried[index].is_present = nullptr;
    }
    return results;
  }
}

ir::Values tensors_in(std::span<const Item> items) {
  ir::Values tensors;
  for (const Item& item : items) tensors.push_back(item.plain_tensor("what its body gives"));
  return tensors;
}

Value* move_axis(Builder& builder, Value* x, int64_t from, int64_t to) {
  if (from == to) return x;
  const int64_t rank = NodeContext::rank_of(x);
  from = dfp::normalize_axis(from, rank);
  Ints order = dfp::first_axes(rank);
  order.erase(order.begin() + from);
  order.insert(order.begin() + dfp::normalize_axis(to, rank), from);
  return builder.transpose(x, order);
}

}  // namespace mxflow::importer
