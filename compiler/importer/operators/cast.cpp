// Importing the conversions between element types.
#include "compiler/importer/half_precision.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/core/ops/text.h"

namespace mxflow::importer {
namespace {

// As the widest type of `to`'s kind.
Value* number_in(NodeContext& node, const Item& strings, ElementType to) {
  const ElementType wide = dfp::is_float(to) || to == ElementType::kBool ? ElementType::kFloat64
                           : dfp::is_signed_integer(to)                  ? ElementType::kInt64
                                                                         : ElementType::kUint64;
  return node.add(dfp::ParseText{wide}, {strings.tensor, strings.text});
}

void set_cast_output(NodeContext& node, const ElementKind& to) {
  Narrowing narrowing{.saturates = node.opset() < 19 || node.flag("saturate", true)};
  if (node.opset() >= 24) {
    narrowing.direction =
        static_cast<Narrowing::Direction>(node.choice("round_mode", std::array{"up", "down", "nearest"}));
  }
  const Item input = node.any_tensor(0);
  if (input.text != nullptr && to.is_string) return node.set_item(0, input);
  Value* x = input.text != nullptr ? number_in(node, input, to.holder) : input.tensor;
  if (x->type().element != to.holder) x = as_stored(node, x);
  if (to.is_string) {
    const ir::Node* printed = node.node(dfp::PrintText{}, {x});
    return node.set_item(0, {.tensor = printed->output(0), .text = printed->output(1)});
  }
  if (to.narrow) return node.set_item(0, {.tensor = to.narrow->convert(node, x, narrowing), .narrow = to.narrow});
  const bool wraps = dfp::is_float(x->type().element) && dfp::is_integer(to.holder);
  node.set_output(wraps ? node.add(dfp::Cast{to.holder, true}, {x}) : cast_and_round(node, x, to.holder));
}

void import_cast(NodeContext& node) {
  set_cast_output(node, element_kind(node.opset() >= 6 ? node.require<int64_t>("to")
                                                       : type_named(node.require<std::string>("to"))));
}

void import_cast_like(NodeContext& node) { set_cast_output(node, node.any_tensor(1).kind()); }

}  // namespace

OnnxOperators cast_operators() { return {{"Cast", import_cast}, {"CastLike", import_cast_like, 15}}; }

}  // namespace mxflow::importer
