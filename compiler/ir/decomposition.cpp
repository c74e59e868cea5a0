// The attention operators in terms of simpler ones.
#include "compiler/ir/decomposition.h"

#include <cmath>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/generator.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/reduction.h"
#include "dfp-format/core/ops/shape.h"
#include "dfp-format/graph/rewriting.h"

namespace mxflow::ir {
namespace {

using dfp::Attention;

class Speller {
 public:
  Speller(Graph& graph, const AddNode& add) : graph_(graph), add_(add) {}

  SpeltAttention attention(const Attention& op, const Values& operands,
                           const std::function<Value*(Value*)>& softmax) const {
    Value* q = add_(dfp::Transpose{{0, 2, 1, 3}}, {scaled(op, operands[Attention::kQueries])});
    Value* k = add_(dfp::Transpose{{0, op.groups_axis(), 3, op.keys_axis()}}, {operands[Attention::kKeys]});
    Value* v = operands[Attention::kValues];
    if (!op.heads_outer) v = add_(dfp::Transpose{{0, 2, 1, 3}}, {v});
    Value* bias = total_bias(op, operands, size(q, 2), size(k, 3));

    SpeltAttention spelt;
    Value* x = spelt.stages[0] = grouped_product(q, k);
    if (op.soft_cap > 0) {
      Value* cap = like(x, op.soft_cap);
      x = binary(kMultiply, add_(dfp::Unary{dfp::UnaryFunction::kTanh}, {binary(kDivide, x, cap)}), cap);
    }
    spelt.stages[1] = x;
    if (bias != nullptr) x = binary(kAdd, x, bias);
    if (bias != nullptr && op.bias_replaces) x = select(compare(kLess, bias, like(x, Attention::kHidingBias)), bias, x);
    spelt.stages[2] = x;
    Value* sinks = operands[Attention::kSinks];
    if (sinks != nullptr) {
      Value* column = list({size(x, 0), size(x, 1), size(x, 2), ints({1})});
      x = add_(dfp::Concat{3}, {x, add_(dfp::Expand{}, {unsqueeze(sinks, {1, 2}), column})});
    }
    x = softmax ? softmax(x) : add_(dfp::Softmax{}, {x});
    if (sinks != nullptr) x = slice(x, ints({0}), ints({-1}));
    if (op.zeroed == dfp::ZeroedQueries::kUndefined) x = select(compare(kEqual, x, x), x, like(x, 0));
    spelt.stages[3] = x;
    spelt.result = grouped_product(x, v);
    if (op.zeroed == dfp::ZeroedQueries::kBlind && bias != nullptr) {
      Value* greatest =
          add_(dfp::Reduce{.function = dfp::ReduceFunction::kMaximum, .keep_dims = true}, {bias, ints({-1})});
      Value* is_blind = compare(kEqual, greatest, like(x, -HUGE_VAL));
      for (Value** y : {&spelt.stages[3], &spelt.result}) *y = select(is_blind, like(x, 0), *y);
    }
    spelt.result = add_(dfp::Transpose{{0, 2, 1, 3}}, {spelt.result});
    return spelt;
  }

  Value* rotary(const dfp::Rotary& op, const Values& operands) const {
    Value* x = operands[0];
    Value* columns = size(operands[1], 3);
    Value* pairs = op.per_element ? binary(kDivide, columns, ints({2})) : columns;
    Value* end = binary(kMultiply, pairs, ints({2}));
    const auto side = [&](Value* whole, int64_t which) {
      if (whole != x && !op.per_element) return whole;
      if (op.interleaved) return slice(whole, ints({which}), end, 2);
      return which == 0 ? slice(whole, ints({0}), pairs) : slice(whole, pairs, end);
    };
    const std::array sides{side(x, 0), side(x, 1)};
    Values parts;
    for (const int64_t which : {0, 1}) {
      Value* along = binary(kMultiply, sides[which], side(operands[1], which));
      Value* across = binary(kMultiply, sides[1 - which], side(operands[2], which));
      parts.push_back(binary(which == 0 ? kSubtract : kAdd, along, across));
    }
    const auto leading = [&] { return add_(dfp::Shape{0, 3}, {parts[0]}); };
    if (op.interleaved) {
      Value* joined = add_(dfp::Concat{4}, {unsqueeze(parts[0], {4}), unsqueeze(parts[1], {4})});
      parts = {reshape(joined, {leading(), end})};
    }
    const Dim known = operands[1]->type().dim(3);
    if (!known.is_number() || x->type().dim(3) != Dim(2 * op.pairs(known.number()))) {
      parts.push_back(add_(dfp::Expand{}, {slice(x, end, size(x, 3)), list({leading(), ints({1})})}));
    }
    return add_(dfp::Concat{3}, parts);
  }

 private:
  using enum dfp::BinaryFunction;
  using enum dfp::Comparison;

  Value* ints(const Ints& values) const {
    return graph_.add_constant(dfp::share(dfp::tensor_from_ints(ElementType::kInt64, {std::ssize(values)}, values)));
  }
  Value* like(const Value* x, double number) const {
    return graph_.add_constant(dfp::share(dfp::tensor_from_doubles(x->type().element, {}, {&number, 1})));
  }
  Value* size(Value* x, int64_t axis) const {
    const Dim known = x->type().dim(axis);
    return known.is_number() ? ints({known.number()}) : add_(dfp::Shape{axis, axis + 1}, {x});
  }
  Value* list(const Values& sizes) const { return add_(dfp::Concat{}, sizes); }
  Value* reshape(Value* x, const Values& sizes) const { return add_(dfp::Reshape{true}, {x, list(sizes)}); }
  Value* unsqueeze(Value* x, const Ints& axes) const { return add_(dfp::Unsqueeze{}, {x, ints(axes)}); }
  Value* binary(dfp::BinaryFunction function, Value* a, Value* b) const { return add_(dfp::Binary{function}, {a, b}); }
  Value* compare(dfp::Comparison function, Value* a, Value* b) const { return add_(dfp::Compare{function}, {a, b}); }
  Value* select(Value* condition, Value* a, Value* b) const { return add_(dfp::Select{}, {condition, a, b}); }
  Value* iota(Value* count) const { return add_(dfp::Range{}, {ints({0}), count, ints({1})}); }
  // Of axis 3.
  Value* slice(Value* x, Value* start, Value* end, int64_t step = 1) const {
    return add_(dfp::Slice{}, {x, start, end, ints({3}), ints({step})});
  }

  Value* scaled(const Attention& op, Value* q) const {
    Value* scale = like(q, op.scale);
    if (op.divides_by_root) {
      Value* count = add_(dfp::Cast{q->type().element}, {size(q, 3)});
      scale = binary(kDivide, scale, add_(dfp::Unary{dfp::UnaryFunction::kSqrt}, {count}));
    }
    return op.scale == 1 && !op.divides_by_root ? q : binary(kMultiply, q, scale);
  }

  // The heads of a group become one longer head, so that they share its matrix without a copy.
  Value* grouped_product(Value* x, Value* matrices) const {
    if (same(x->type().dim(1), matrices->type().dim(1))) return add_(dfp::MatMul{}, {x, matrices});
    Value* groups = size(matrices, 1);
    Value* rows = binary(kMultiply, binary(kDivide, size(x, 1), groups), size(x, 2));
    Value* product = add_(dfp::MatMul{}, {reshape(x, {size(x, 0), groups, rows, size(x, 3)}), matrices});
    return reshape(product, {size(product, 0), size(x, 1), size(x, 2), size(matrices, 3)});
  }

  // The bias, with minus infinity for the keys that are not seen. Null if there is neither.
  Value* total_bias(const Attention& op, const Values& operands, Value* queries, Value* keys) const {
    Value* bias = operands[Attention::kBias];
    Value* starts = operands[Attention::kStarts];
    Value* ends = operands[Attention::kEnds];
    if (!op.causal && ends == nullptr) return bias;
    ends = ends != nullptr ? unsqueeze(ends, {1, 2, 3}) : keys;
    Value* last = binary(kSubtract, ends, ints({1}));
    if (op.causal) {
      starts = starts != nullptr ? unsqueeze(starts, {1, 2, 3}) : binary(kSubtract, ends, queries);
      last = binary(kMinimum, binary(kAdd, starts, unsqueeze(iota(queries), {1})), last);
    }
    Value* places = iota(keys);
    Value* is_seen = compare(kLessOrEqual, places, last);
    if (op.window > 0)
      is_seen = binary(kAnd, is_seen, compare(kLess, binary(kSubtract, last, ints({op.window})), places));
    const Value* q = operands[Attention::kQueries];
    return select(is_seen, bias != nullptr ? bias : like(q, 0), like(q, -HUGE_VAL));
  }

  Graph& graph_;
  const AddNode& add_;
};

}  // namespace

SpeltAttention spell_out(const Attention& op, Values operands, Graph& graph, const AddNode& add,
                         const std::function<Value*(Value*)>& softmax) {
  operands.resize(Attention::kSignature.most);
  const ElementType type = operands[Attention::kQueries]->type().element;
  for (const size_t index : {Attention::kKeys, Attention::kValues}) {
    if (operands[index]->type().element != type) operands[index] = add(dfp::Cast{type}, {operands[index]});
  }
  return Speller(graph, add).attention(op, operands, softmax);
}

void decompose_attention(Graph& graph) {
  walk(graph.body(), [&](Node& node) {
    const AddNode add = [&](dfp::Op op, const Values& inputs) {
      return add_before(node, std::move(op), inputs)->output();
    };
    if (const auto* attention = node.as<Attention>()) {
      replace(node, spell_out(*attention, node.inputs(), graph, add).result);
    } else if (const auto* rotary = node.as<dfp::Rotary>()) {
      replace(node, Speller(graph, add).rotary(*rotary, node.inputs()));
    } else if (node.as<dfp::AppendSteps>() && node.input(dfp::AppendSteps::kStarts) == nullptr &&
               node.input(dfp::AppendSteps::kTotal) == nullptr) {
      replace(node, add(dfp::Concat{2}, {node.input(0), add(dfp::Transpose{{0, 2, 1, 3}}, {node.input(1)})}));
    }
  });
}

}  // namespace mxflow::ir
