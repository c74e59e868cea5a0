// One ONNX node as an operator's importer sees it, free of protobuf.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "compiler/importer/text.h"

namespace mxflow::importer {

using dfp::Ints;
using ir::Value;
using Floats = std::vector<float>;

struct Attribute {
  // A kind that no getter reads.
  struct Other {
    std::string_view kind;  // ONNX's name for it, such as "GRAPH".
  };
  // A sparse tensor arrives dense, a tensor of strings or of a narrow type as an item, and a type as an empty item.
  using Contents =
      std::variant<int64_t, float, std::string, Ints, Floats, Strings, dfp::TensorPtr, Subgraph, Item, Other>;

  std::string name;
  Contents contents;
  bool was_read = false;
};

// An importer asks for every input and attribute that its operator has in `opset()`, and sets the outputs. What the
// node has beyond those is an error, so nothing in a model is ignored by oversight.
class NodeContext : public ir::Builder {
 public:
  // `named_outputs` says, for each of the node's outputs, whether it has a name. `number` is the node's alone.
  NodeContext(ir::Builder builder, int64_t opset, Items inputs, std::vector<Attribute> attributes,
              std::vector<bool> named_outputs, int64_t number);

  // That of the standard operators, also for a node of another domain.
  int64_t opset() const { return opset_; }

  Value* input(size_t index);
  // Null if it is absent.
  Value* optional_input(size_t index);
  // Of a variadic operator: one or more, none of them absent.
  ir::Values all_inputs();
  size_t input_count() const { return inputs_.size(); }
  // For the operators that also take sequences or optionals, which the functions above refuse.
  Item item(size_t index);
  // For those that also take strings and narrow types: a tensor that must be there, or anything at all.
  Item any_tensor(size_t index);
  Item any_item(size_t index);
  // An input's narrow type, if it has one. Unless this was asked, reading such an input is an error.
  std::optional<NarrowType> accept_narrow(size_t index);

  // `T` is one of the kinds in Attribute::Contents. These throw if the attribute is of another.
  template <class T>
  std::optional<T> find(std::string_view name) {
    const Attribute::Contents* contents = read(name, T{});
    return contents != nullptr ? std::optional(std::get<T>(*contents)) : std::nullopt;
  }
  template <class T>
  T require(std::string_view name) {
    std::optional<T> value = find<T>(name);
    if (!value) invalid("attribute {} is missing", quote(name));
    return std::move(*value);
  }
  // A constant of any element type.
  std::optional<Item> find_tensor(std::string_view name);
  int64_t integer(std::string_view name, int64_t fallback) { return find<int64_t>(name).value_or(fallback); }
  float real(std::string_view name, float fallback) { return find<float>(name).value_or(fallback); }
  // Empty if it is absent.
  Ints list(std::string_view name) { return find<Ints>(name).value_or(Ints()); }
  // An integer that must be 0 or 1.
  bool flag(std::string_view name, bool fallback = false);
  // The position of a string among `choices`, in any case of letters, or 0 if the attribute is absent.
  size_t choice(std::string_view name, std::span<const char* const> choices);
  // The same for an enum whose first `count` enumerators have ONNX's names, and whose first is the default.
  template <class Enum>
  Enum choice(std::string_view name, size_t count = names_of(Enum{}).size()) {
    const auto names = names_of(Enum{});
    return static_cast<Enum>(choice(name, std::span<const char* const>(names).first(count)));
  }

  size_t output_count() const { return outputs_.size(); }
  bool wants_output(size_t index) const { return index < named_outputs_.size() && named_outputs_[index]; }
  // Does nothing for an output that is not wanted.
  void set_item(size_t index, Item item);
  void set_output(size_t index, Value* value) { set_item(index, {value}); }
  void set_output(Value* value) { set_output(0, value); }

  // Throws for inputs, attributes and outputs that the importer left out. Outputs without a name do not exist.
  const Items& finish() const;

  Value* floats(const Floats& values);
  // The list first, first + 1, ... of x's axes. The graph computes it if x's rank is not known yet.
  Value* axes_from(Value* x, int64_t first);
  // For an operator that cannot do without x's rank. Throws, with what the user can do, if that is open.
  static int64_t rank_of(const Value* x);
  // The seed for a dfp::Random: from the one given, or else one that no other node of the model has.
  int64_t seed(std::optional<double> given) const;

 private:
  // Null if the attribute is absent. It must be of the same kind as `example`.
  const Attribute::Contents* read(std::string_view name, const Attribute::Contents& example);

  int64_t opset_;
  Items inputs_;
  size_t inputs_read_ = 0;
  std::vector<Attribute> attributes_;
  std::vector<bool> named_outputs_;
  Items outputs_;
  int64_t number_;
};

}  // namespace mxflow::importer
