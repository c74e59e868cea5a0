// Checked access to one ONNX node's inputs, attributes and outputs.
#include "compiler/importer/node_context.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include <utility>
#include "compiler/importer/data_type.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::importer {
namespace {

std::string_view describe_kind(const Attribute::Contents& contents) {
  if (const auto* other = std::get_if<Attribute::Other>(&contents)) return other->kind;
  constexpr std::array kKinds{
      "an integer",         "a float",          "a string",
      "a list of integers", "a list of floats", "a list of strings",
      "a tensor",           "a graph",          "a type, or a tensor of strings or a narrow type"};
  static_assert(kKinds.size() + 1 == std::variant_size_v<Attribute::Contents>);
  return kKinds[contents.index()];
}

}  // namespace

NodeContext::NodeContext(ir::Builder builder, int64_t opset, Items inputs, std::vector<Attribute> attributes,
                         std::vector<bool> named_outputs, int64_t number)
    : ir::Builder(std::move(builder)),
      opset_(opset),
      inputs_(std::move(inputs)),
      attributes_(std::move(attributes)),
      named_outputs_(std::move(named_outputs)),
      outputs_(named_outputs_.size()),
      number_(number) {
  if (std::find(named_outputs_.begin(), named_outputs_.end(), true) == named_outputs_.end()) invalid("has no output");
  // Before opset 6, this told which inputs could be overwritten. ONNX leaves names that start with __ to tools.
  std::erase_if(attributes_, [&](const Attribute& attribute) {
    return (opset < 6 && attribute.name == "consumed_inputs") || attribute.name.starts_with("__");
  });
}

Value* NodeContext::input(size_t index) { return any_tensor(index).plain_tensor(""); }

Item NodeContext::any_item(size_t index) {
  inputs_read_ = std::max(inputs_read_, index + 1);
  return index < inputs_.size() ? inputs_[index] : Item();
}

Item NodeContext::any_tensor(size_t index) {
  Item input = any_item(index);
  if (!input.exists()) invalid("has too few inputs: input {} is required in opset {}", index, opset_);
  input.require_tensor(fmt::format("input {}", index));
  return input;
}

Item NodeContext::item(size_t index) {
  Item input = any_item(index);
  if (input.exists() && !input.kind().is_plain()) refuse(input.kind());
  return input;
}

std::optional<NarrowType> NodeContext::accept_narrow(size_t index) {
  return index < inputs_.size() ? std::exchange(inputs_[index].narrow, std::nullopt) : std::nullopt;
}

Value* NodeContext::optional_input(size_t index) { return any_item(index).exists() ? input(index) : nullptr; }

ir::Values NodeContext::all_inputs() {
  ir::Values values{input(0)};
  while (values.size() < inputs_.size()) values.push_back(input(values.size()));
  return values;
}

const Attribute::Contents* NodeContext::read(std::string_view name, const Attribute::Contents& example) {
  const Attribute::Contents* found = nullptr;
  for (Attribute& attribute : attributes_) {
    if (attribute.name != name) continue;
    if (found != nullptr) invalid("attribute {} is given twice", quote(name));
    if (attribute.contents.index() != example.index()) {
      invalid("attribute {} must be {}, not {}", quote(name), describe_kind(example),
              describe_kind(attribute.contents));
    }
    attribute.was_read = true;
    found = &attribute.contents;
  }
  return found;
}

std::optional<Item> NodeContext::find_tensor(std::string_view name) {
  const auto given = std::ranges::find(attributes_, name, &Attribute::name);
  if (given == attributes_.end()) return std::nullopt;
  const Item* item = std::get_if<Item>(&given->contents);
  if (item != nullptr && item->tensor != nullptr) return find<Item>(name);
  return Item{graph().add_constant(require<dfp::TensorPtr>(name))};
}

bool NodeContext::flag(std::string_view name, bool fallback) {
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) invalid("attribute {} must be 0 or 1, not {}", quote(name), value);
  return value == 1;
}

size_t NodeContext::choice(std::string_view name, std::span<const char* const> choices) {
  const std::optional<std::string> given = find<std::string>(name);
  if (!given) return 0;
  std::string listed;
  for (size_t index = 0; index < choices.size(); ++index) {
    if (llvm::StringRef(*given).equals_insensitive(choices[index])) return index;
    listed += (index == 0 ? "" : ", ") + std::string(choices[index]);
  }
  invalid("attribute {} is {}, but must be one of {}", quote(name), quote(*given), listed);
}

void NodeContext::set_item(size_t index, Item item) {
  if (wants_output(index)) outputs_[index] = std::move(item);
}

const Items& NodeContext::finish() const {
  for (size_t index = inputs_read_; index < inputs_.size(); ++index) {
    if (!inputs_[index].exists()) continue;
    invalid("has too many inputs: {}, where opset {} takes at most {}", inputs_.size(), opset_, inputs_read_);
  }
  for (const Attribute& attribute : attributes_) {
    if (!attribute.was_read) invalid("the operator has no attribute {} in opset {}", quote(attribute.name), opset_);
  }
  for (size_t index = 0; index < outputs_.size(); ++index) {
    if (!wants_output(index) || outputs_[index].exists()) continue;
    invalid("has too many outputs: with these attributes there is no output {} in opset {}", index, opset_);
  }
  return outputs_;
}

Value* NodeContext::floats(const Floats& values) {
  return constant(Tensor(TensorView{ElementType::kFloat32, Ints{std::ssize(values)}, values.data()}));
}

Value* NodeContext::axes_from(Value* x, int64_t first) {
  const bool has_rank = x->type().has_rank();
  Ints axes(has_rank ? std::max<int64_t>(x->type().rank() - first, 0) : dfp::kMaxRank);
  std::iota(axes.begin(), axes.end(), has_rank ? first : 0);
  if (has_rank) return ints(axes);
  Value* rank = add(dfp::Shape{}, {add(dfp::Shape{}, {x})});
  return add(dfp::Slice{}, {ints(axes), ints({first}), rank});
}

int64_t NodeContext::rank_of(const Value* x) {
  if (!x->type().has_rank()) {
    unsupported("the rank of an input is not known before the model runs; pin the model's inputs with --input-shape");
  }
  return x->type().rank();
}

// Read as a double, a node's number is too small for any float to equal it.
int64_t NodeContext::seed(std::optional<double> given) const {
  return given ? std::bit_cast<int64_t>(*given) : number_ + 1;
}

}  // namespace mxflow::importer
