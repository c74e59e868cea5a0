// Importing the operators that make tensors from their attributes.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/core/ops/generator.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

void import_constant(NodeContext& node) {
  ir::Values given;
  if (const auto tensor = node.find<dfp::TensorPtr>("value")) given.push_back(node.graph().add_constant(*tensor));
  if (node.opset() >= 11) {
    if (const auto dense = node.find<dfp::TensorPtr>("sparse_value")) {
      given.push_back(node.graph().add_constant(*dense));
    }
  }
  if (node.opset() >= 12) {
    if (const auto real = node.find<float>("value_float")) given.push_back(node.scalar(ElementType::kFloat32, *real));
    if (const auto reals = node.find<Floats>("value_floats")) given.push_back(node.floats(*reals));
    if (const auto integer = node.find<int64_t>("value_int")) {
      given.push_back(node.constant(dfp::tensor_from_ints(ElementType::kInt64, {}, {&*integer, 1})));
    }
    if (const auto integers = node.find<Ints>("value_ints")) given.push_back(node.ints(*integers));
    if (node.find<std::string>("value_string") || node.find<Strings>("value_strings")) {
      unsupported("element type string is not supported");
    }
  }
  if (given.size() != 1) {
    invalid("needs exactly one of the value attributes of opset {}, but has {}", node.opset(), given.size());
  }
  node.set_output(given[0]);
}

void import_constant_of_shape(NodeContext& node) {
  const dfp::TensorPtr value = node.find<dfp::TensorPtr>("value").value_or(nullptr);
  if (value && value->element_count() != 1) {
    invalid("the value must be one element, not {}", to_string(dfp::TensorType::of(*value)));
  }
  Value* scalar = value ? node.constant(Tensor(TensorView{value->type(), {}, value->view().data}))
                        : node.scalar(ElementType::kFloat32, 0);
  node.set_output(node.add(dfp::Expand{}, {scalar, node.input(0)}));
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
