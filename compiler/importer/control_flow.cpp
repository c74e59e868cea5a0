// Building branches and loops over tensors, sequences and optionals.
#include "compiler/importer/control_flow.h"

#include "compiler/importer/sequence.h"
#include "compiler/ir/branches.h"
#include "compiler/ir/shape_arithmetic.h"
#include "dfp-format/ops/control.h"

namespace mxflow::importer {
namespace {

using dfp::Ints;
using dfp::TensorType;
using ir::Builder;
using ir::Value;
using Regions = std::vector<std::unique_ptr<ir::Region>>;

// How an item passes into or out of a region, as one to three tensors.
struct Form {
  ElementType element;
  std::optional<TensorType> type;  // Of the tensor, or as Sequence::tensor_type.
  bool is_sequence;
  bool is_optional;

  explicit Form(const Item& item)
      : element(item.sequence ? item.sequence->element() : item.tensor->type().element),
        type(item.sequence ? item.sequence->tensor_type() : item.tensor->type()),
        is_sequence(item.sequence != nullptr),
        is_optional(item.is_present != nullptr) {}

  bool operator==(const Form&) const = default;

  std::string describe() const {
    return fmt::format("a {} of {}", is_sequence ? "sequence" : "tensor", name_of(element));
  }

  // Makes room for the item too.
  void widen(const Item& item) {
    const Form other(item);
    if (other.element != element || other.is_sequence != is_sequence) {
      invalid("one value cannot be both {} and {}", describe(), other.describe());
    }
    type = importer::join(type, other.type);
    is_optional |= other.is_optional;
  }

  void take_apart(Builder& builder, const Item& item, ir::Values& parts) const {
    if (is_sequence) {
      const Sequence::Packed packed = item.sequence->pack(builder);
      parts.append({packed.elements, packed.layouts});
    } else {
      parts.push_back(item.tensor);
    }
    if (is_optional)
      parts.push_back(item.is_present != nullptr ? item.is_present : builder.scalar(ElementType::kBool, 1));
  }

  void add_arguments(ir::Region& region) const {
    if (is_sequence) {
      region.add_argument({element, dfp::Dims(1)});
      region.add_argument({ElementType::kInt64, dfp::Dims{dfp::Dim(), Sequence::kLayoutWidth}});
    } else {
      region.add_argument(*type);
    }
    if (is_optional) region.add_argument(TensorType::of(ElementType::kBool, {}));
  }

  // Takes its parts from the front.
  Item put_together(llvm::ArrayRef<Value*>& parts) const {
    const auto next = [&] { return std::exchange(parts, parts.drop_front()).front(); };
    Item item{next()};
    if (is_sequence) item = {.sequence = Sequence::of({item.tensor, next()}, type)};
    if (is_optional) item.is_present = next();
    return item;
  }
};

using Forms = std::vector<Form>;

void widen(Forms& forms, const Items& items) {
  if (forms.size() != items.size())
    invalid("a graph gives {} values where {} are expected", items.size(), forms.size());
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
    Builder inner = builder.in(*regions[side]);
    ir::work_on_branch(*regions[side], [&] { results[side] = branches[side](inner); });
    if (results[side].empty()) continue;
    if (forms.empty()) forms = Forms(results[side].begin(), results[side].end());
    widen(forms, results[side]);
  }
  ir::require_a_working_branch(*regions[0], *regions[1]);
  for (const size_t side : {0, 1}) {
    if (!results[side].empty())
      add_results(*regions[side], take_apart(builder.in(*regions[side]), forms, results[side]));
  }
  const ir::Values outputs = builder.node(dfp::If{}, {condition}, std::move(regions))->outputs();
  llvm::ArrayRef<Value*> parts = outputs;
  return put_together(forms, parts);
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
    operands.append(take_apart(builder, forms, carried));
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
  for (const Item& item : items) {
    if (item.tensor == nullptr || item.is_present != nullptr)
      invalid("its body gives {} for a tensor", item.sequence ? "a sequence" : "an optional");
    tensors.push_back(item.tensor);
  }
  return tensors;
}

}  // namespace mxflow::importer
