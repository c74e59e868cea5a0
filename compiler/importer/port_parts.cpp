// Sequences and optionals at a model's ports.
#include "compiler/importer/port_parts.h"

#include "compiler/importer/operators/checks.h"
#include "compiler/importer/sequence.h"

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

// Otherwise a caller would take it for a part of the port before it.
void check_name(std::string_view name) {
  for (const std::string_view suffix : {"#shapes", "#present"}) {
    if (name.ends_with(suffix)) unsupported("a port's name cannot end in {}", suffix);
  }
}

}  // namespace

Item add_input(ir::Graph& graph, const std::string& name, const dfp::TensorType& type, PortForm form) {
  check_name(name);
  const auto add = [&](const char* suffix, const dfp::TensorType& part) {
    graph.input_names.push_back(name + suffix);
    return graph.body().add_argument(part);
  };
  Item item;
  if (form.is_sequence) {
    Builder builder(graph, graph.body(), {{"Input", name}});
    Value* elements = add("#elements", {type.element, dfp::Dims{graph.add_symbol("")}});
    Value* shapes = add("#shapes", {ElementType::kInt64, dfp::Dims{graph.add_symbol(""), dfp::kMaxRank}});
    item.sequence = read_sequence(builder, elements, shapes, type);
  } else {
    item.tensor = add("", type);
  }
  if (form.is_optional) item.is_present = add("#present", dfp::TensorType::of(ElementType::kBool, {}));
  return item;
}

void add_output(ir::Graph& graph, const std::string& name, const Item& item) {
  check_name(name);
  if (!item.exists()) invalid("it is absent");
  const auto add = [&](const char* suffix, Value* part) {
    graph.output_names.push_back(name + suffix);
    graph.body().add_result(part);
  };
  if (item.sequence) {
    Builder builder(graph, graph.body(), {{"Output", name}});
    const Sequence::Packed packed = item.sequence->pack(builder);
    add("#elements", packed.elements);
    add("#shapes", shapes_of(builder, packed.layouts));
  } else {
    add("", item.tensor);
  }
  if (item.is_present != nullptr) add("#present", item.is_present);
}

}  // namespace mxflow::importer
