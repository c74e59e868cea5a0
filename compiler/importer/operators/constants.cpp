// Importing the operators that make tensors from their attributes.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/core/ops/generator.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

void import_constant(NodeContext& node) {
  Items given;
  if (const auto tensor = node.find_tensor("value")) given.push_back(*tensor);
  if (const auto dense = node.opset() >= 11 ? node.find_tensor("sparse_value") : std::nullopt) given.push_back(*dense);
  if (node.opset() >= 12) {
    if (const auto real = node.find<float>("value_float")) given.push_back({node.scalar(ElementType::kFloat32, *real)});
    if (const auto reals = node.find<Floats>("value_floats")) given.push_back({node.floats(*reals)});
    if (const auto integer = node.find<int64_t>("value_int")) given.push_back({node.index(*integer)});
    if (const auto integers = node.find<Ints>("value_ints")) given.push_back({node.ints(*integers)});
    if (const auto string = node.find<std::string>("value_string")) {
      given.push_back(constant_strings(node.graph(), {*string}, Ints()));
    }
    if (const auto strings = node.find<Strings>("value_strings"))
      given.push_back(constant_strings(node.graph(), *strings));
  }
  if (given.size() != 1) {
    invalid("needs exactly one of the value attributes of opset {}, but has {}", node.opset(), given.size());
  }
  node.set_item(0, given[0]);
}

void import_constant_of_shape(NodeContext& node) {
  const Item value = node.find_tensor("value").value_or(Item{node.scalar(ElementType::kFloat32, 0)});
  const Tensor& element = *value.tensor->constant();
  if (element.element_count() != 1) invalid("the value must be one element, not {}", to_string(value.tensor->type()));
  Value* scalar = node.constant(Tensor(TensorView{element.type(), {}, element.view().data}));
  node.set_item(0, value.with_same_kind({node.add(dfp::Expand{}, {scalar, node.input(0)})}));
}

// The core operator rounds each element once, which is as exact as any stash type can ask for.
void import_range(NodeContext& node) {
  if (node.opset() >= 27) node.find<int64_t>("stash_type");
  node.set_output(node.add(dfp::Range{}, {node.input(0), node.input(1), node.input(2)}));
}

void import_microsoft_range(NodeContext& node) {
  Value* start = node.input(0);
  Value* step = node.optional_input(2);
  node.set_output(node.add(dfp::Range{}, {start, node.input(1), step != nullptr ? step : node.like(start, 1)}));
}

}  // namespace

OnnxOperators constant_operators() {
  return {
      {"Constant", import_constant},
      {"ConstantOfShape", import_constant_of_shape, 9},
      {"Range", import_range, 11},
      {"com.microsoft.Range", import_microsoft_range},
  };
}

}  // namespace mxflow::importer
