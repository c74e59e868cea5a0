// The values at a model's ports that are not plain tensors.
#include "compiler/importer/port_parts.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/importer/operators/checks.h"
#include "compiler/importer/sequence.h"
#include "compiler/importer/text.h"
#include "dfp-format/core/ops/text.h"

namespace mxflow::importer {
namespace {

using dfp::ReduceFunction;
using ir::Builder;
using ir::Value;

// The model's nodes may rely on the rank that it declares, so that is checked. Its sizes are often stale, and are not
// used.
Sequence::Ptr read_sequence(Builder& builder, Value* elements, Value* shapes, dfp::TensorType type) {
  Value* is_size = builder.less_or_equal(builder.index(0), shapes);
  Value* ranks = builder.reduce(ReduceFunction::kSum, builder.cast(is_size, ElementType::kInt64), {1}, true);
  Value* counts =
      builder.reduce(ReduceFunction::kProduct, builder.select(is_size, shapes, builder.index(1)), {1}, true);
  Value* layouts = builder.concat({counts, ranks, builder.select(is_size, shapes, builder.index(0))}, 1);
  layouts = provided(builder, layouts,
                     builder.equal(is_size, builder.less(builder.iota(builder.index(dfp::kMaxRank)), ranks)),
                     "a shape has a negative size");
  layouts = provided(builder, layouts,
                     builder.equal(builder.reduce(ReduceFunction::kSum, counts, {0}), builder.size(elements, 0)),
                     "its shapes do not add up to its elements");
  // Exporters write a shape without sizes where they know none.
  type.shape = type.has_rank() && type.rank() > 0 ? std::optional(dfp::Dims(type.rank())) : std::nullopt;
  if (type.has_rank()) {
    layouts = provided(builder, layouts, builder.equal(ranks, builder.index(type.rank())),
                       fmt::format("its tensors must have rank {}", type.rank()));
  }
  return Sequence::of({elements, layouts}, type);
}

Value* shapes_of(Builder& builder, Value* layouts) {
  Value* is_size = builder.less(builder.iota(builder.index(dfp::kMaxRank)), builder.slice(layouts, 1, 1, 2));
  return builder.select(is_size, builder.slice(layouts, 1, 2, Sequence::kLayoutWidth), builder.index(-1));
}

// Otherwise a caller would take it for a part of another port.
void check_name(std::string_view name) {
  const size_t mark = name.rfind('#');
  if (mark == std::string_view::npos) return;
  const std::string_view suffix = name.substr(mark + 1);
  if (llvm::is_contained(std::array{"shapes", "present", "text", "values", "rows"}, suffix) || narrow_type(suffix)) {
    unsupported("a port's name cannot end in #{}", suffix);
  }
}

Value* add_plain_input(ir::Graph& graph, std::string name, const dfp::TensorType& type) {
  graph.input_names.push_back(std::move(name));
  return graph.body().add_argument(type);
}

dfp::TensorType open_list(ir::Graph& graph, ElementType element) { return {element, dfp::Dims{graph.add_symbol("")}}; }

Item add_tensor_input(Builder& builder, const std::string& name, const dfp::TensorType& type, const ElementKind& kind) {
  ir::Graph& graph = builder.graph();
  if (kind.narrow) {
    // The caller's tensor could hold any number.
    Value* holder = add_plain_input(graph, fmt::format("{}#{}", name, kind.name()), type);
    return {.tensor = kind.narrow->convert(builder, holder, {.saturates = false}), .narrow = kind.narrow};
  }
  if (!kind.is_string) return {add_plain_input(graph, name, type)};
  Value* lengths = add_plain_input(graph, name + "#lengths", type);
  Value* text = add_plain_input(graph, name + "#text", open_list(graph, ElementType::kUint8));
  Value* are_lengths = builder.binary(dfp::BinaryFunction::kAnd, builder.less_or_equal(builder.index(0), lengths),
                                      builder.less_or_equal(lengths, builder.index(dfp::kLongestText)));
  lengths = provided(builder, lengths, are_lengths, "a string's length is negative, or 2 GiB or more");
  Value* total = builder.reduce(ReduceFunction::kSum, builder.reshape(lengths, {-1}), {0}, true);
  lengths =
      provided(builder, lengths, builder.equal(total, builder.size(text, 0)), "its lengths do not add up to its text");
  return strings_from(builder, lengths, text);
}

Item add_map_input(Builder& builder, const std::string& name, const PortForm& form) {
  const dfp::Dims count{builder.graph().add_symbol("")};
  Item keys = add_tensor_input(builder, name + "#keys", {form.keys->holder, count}, *form.keys);
  Item values = add_tensor_input(builder, name + "#values", {form.kind.holder, count}, form.kind);
  return {.map = std::make_shared<Map>(Map{std::move(keys), std::move(values)})};
}

void add_plain_output(ir::Graph& graph, std::string name, Value* value) {
  graph.output_names.push_back(std::move(name));
  graph.body().add_result(value);
}

void add_tensor_output(Builder& builder, const std::string& name, const Item& item) {
  if (item.text == nullptr) {
    return add_plain_output(builder.graph(), item.narrow ? fmt::format("{}#{}", name, item.narrow->name) : name,
                            item.tensor);
  }
  add_plain_output(builder.graph(), name + "#lengths", lengths_of(builder, item));
  add_plain_output(builder.graph(), name + "#text", compacted(builder, item).text);
}

}  // namespace

Item add_input(ir::Graph& graph, const std::string& name, const dfp::TensorType& type, const PortForm& form) {
  check_name(name);
  Builder builder(graph, graph.body(), {{"Input", name}});
  if (form.keys) return add_map_input(builder, name, form);
  Item item = form.is_sequence
                  ? add_tensor_input(builder, name + "#elements", open_list(graph, type.element), form.kind)
                  : add_tensor_input(builder, name, type, form.kind);
  if (form.is_sequence) {
    Value* shapes =
        add_plain_input(graph, name + "#shapes", {ElementType::kInt64, dfp::Dims{graph.add_symbol(""), dfp::kMaxRank}});
    item.sequence = read_sequence(builder, std::exchange(item.tensor, nullptr), shapes, type);
  }
  if (form.is_optional)
    item.is_present = add_plain_input(graph, name + "#present", dfp::TensorType::of(ElementType::kBool, {}));
  return item;
}

void add_output(ir::Graph& graph, const std::string& name, const Item& item) {
  check_name(name);
  if (!item.exists()) invalid("it is absent");
  Builder builder(graph, graph.body(), {{"Output", name}});
  if (item.map) {
    add_tensor_output(builder, name + "#keys", item.map->keys);
    add_tensor_output(builder, name + (item.map->is_sequence ? "#rows" : "#values"), item.map->values);
  } else if (item.sequence) {
    const Sequence::Packed packed = item.sequence->pack(builder);
    add_tensor_output(builder, name + "#elements", item.with_same_kind({packed.elements}));
    add_plain_output(graph, name + "#shapes", shapes_of(builder, packed.layouts));
  } else {
    add_tensor_output(builder, name, item);
  }
  if (item.is_present != nullptr) add_plain_output(graph, name + "#present", item.is_present);
}

}  // namespace mxflow::importer
