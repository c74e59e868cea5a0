// Importing the operators that depend on the order of the elements along an axis, or put them in one.
#include "dfp-format/core/ops/ordering.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/shape.h"

namespace mxflow::importer {
namespace {

void import_top_k(NodeContext& node) {
  Value* x = node.input(0);
  Value* k = node.opset() >= 10 ? node.input(1) : node.index(node.require<int64_t>("k"));
  const dfp::TopIndices top{.axis = node.integer("axis", -1),
                            .least = node.opset() >= 11 && !node.flag("largest", true)};
  if (node.opset() >= 11) node.flag("sorted");  // Without it, any order will do.
  Value* indices = node.add(top, {x, k});
  if (node.wants_output(0)) node.set_output(0, node.add(dfp::GatherElements{top.axis}, {x, indices}));
  node.set_output(1, indices);
}

// A NaN wins either search, as it wins ReduceMax and ReduceMin.
void import_search(NodeContext& node, bool least) {
  Value* x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  if (least && dfp::is_float(x->type().element)) {
    x = node.unary(dfp::UnaryFunction::kNegate, x);
    least = false;
  }
  const bool from_the_end = node.opset() >= 12 && node.flag("select_last_index");
  Value* searched = from_the_end ? node.reverse(x, {axis}) : x;
  Value* index = node.add(dfp::TopIndices{axis, least}, {searched, node.index(1)});
  if (from_the_end) {
    index = node.minus(node.minus(node.gather(node.shape(x), node.index(axis)), node.index(1)), index);
  }
  node.set_output(node.flag("keepdims", true) ? index : node.squeeze(index, {axis}));
}

void import_arg_max(NodeContext& node) { import_search(node, false); }
void import_arg_min(NodeContext& node) { import_search(node, true); }

Value* hardmax(NodeContext& node, Value* x, int64_t axis) {
  if (!dfp::is_float(x->type().element)) invalid("needs a floating-point operand, not {}", to_string(x->type()));
  Value* size = node.gather(node.shape(x), node.index(axis));
  Value* index = node.add(dfp::TopIndices{axis}, {x, node.binary(dfp::BinaryFunction::kMinimum, size, node.index(1))});
  const auto filled = [&](const Value* model, Value* shape, double number) {
    return node.expand(node.like(model, number), shape);
  };
  return node.add(dfp::ScatterElements{axis}, {filled(x, node.shape(x), 0), index, filled(x, node.shape(index), 1)});
}

// Before opset 13, it takes all the axes from `axis` on as one.
void import_hardmax(NodeContext& node) {
  Value* x = node.input(0);
  const int64_t axis = node.integer("axis", node.opset() >= 13 ? -1 : 1);
  if (node.opset() >= 13) {
    node.set_output(hardmax(node, x, axis));
    return;
  }
  if (x->type().has_rank()) dfp::normalize_axis(axis, x->type().rank());
  node.set_output(node.reshape_to(hardmax(node, node.add(dfp::Flatten{axis}, {x}), 1), {node.shape(x)}));
}

void import_cumulation(NodeContext& node, bool product) {
  const dfp::Cumulate cumulate{
      .product = product, .exclusive = node.flag("exclusive"), .reverse = node.flag("reverse")};
  node.set_output(node.add(cumulate, {node.input(0), node.input(1)}));
}

void import_cum_sum(NodeContext& node) { import_cumulation(node, false); }
void import_cum_prod(NodeContext& node) { import_cumulation(node, true); }

// The distinct slices, where each first stands, which of them each slice of x is, and how often each occurs.
std::array<Value*, 4> distinct_slices(NodeContext& node, Value* x, const dfp::Unique& unique) {
  const ir::Node* found = node.node(unique, {x});
  const auto for_each_group = [&](size_t result) {
    return node.slice(found->output(result), 0, node.ints({0}), found->output(3));
  };
  Value* firsts = for_each_group(0);
  return {node.gather(x, firsts, unique.axis), firsts, found->output(1), for_each_group(2)};
}

void import_unique(NodeContext& node) {
  const std::optional<int64_t> axis = node.find<int64_t>("axis");
  Value* x = axis ? node.input(0) : node.reshape(node.input(0), {-1});
  const auto results = distinct_slices(node, x, {.axis = axis.value_or(0), .sorted = node.flag("sorted", true)});
  for (size_t index = 0; index < results.size(); ++index) node.set_output(index, results[index]);
}

void import_microsoft_unique(NodeContext& node) {
  const auto [values, firsts, groups, counts] =
      distinct_slices(node, with_rank(node, node.input(0), 1, "the input"), {});
  node.set_output(0, values);
  node.set_output(1, groups);
  node.set_output(2, counts);
}

}  // namespace

OnnxOperators ordering_operators() {
  // clang-format off
  return {
      {"ArgMax", import_arg_max},
      {"ArgMin", import_arg_min},
      {"CumProd", import_cum_prod, 26},
      {"CumSum", import_cum_sum, 11},
      {"Hardmax", import_hardmax},
      {"TopK", import_top_k},
      {"Unique", import_unique, 11},
      {"com.microsoft.Unique", import_microsoft_unique},
  };
  // clang-format on
}

}  // namespace mxflow::importer
