// Importing Einsum, as a chain of matrix products between transposes, reshapes and sums.
#include <algorithm>

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/indexing.h"

namespace mxflow::importer {
namespace {

// One character for each axis: its letter, or for an axis under an ellipsis, its place counted from the ellipsis's end.
using Labels = std::string;

constexpr std::string_view kEllipsis = "...";

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// The labels of `a` that are in `b`, or that are not, in a's order.
Labels shared(Labels a, const Labels& b) {
  std::erase_if(a, [&](char label) { return !has(b, label); });
  return a;
}
Labels without(Labels a, const Labels& b) {
  std::erase_if(a, [&](char label) { return has(b, label); });
  return a;
}

// The letters before and after a term's ellipsis, or all of them before if it has none.
struct Term {
  explicit Term(std::string_view text) {
    const size_t dots = text.find(kEllipsis);
    has_ellipsis = dots != std::string_view::npos;
    before = text.substr(0, dots);
    if (has_ellipsis) after = text.substr(dots + kEllipsis.size());
    for (const char letter : before + after) {
      if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z')) {
        invalid("the term {} must be letters, with at most one ellipsis", quote(text));
      }
    }
  }

  int64_t letters() const { return std::ssize(before) + std::ssize(after); }
  Labels labels(int64_t ellipsis_axes) const {
    Labels all = before;
    for (int64_t place = has_ellipsis ? ellipsis_axes : 0; place > 0; --place) all += static_cast<char>(place);
    return all + after;
  }

  Labels before;
  Labels after;
  bool has_ellipsis;
};

struct Factor {
  Value* value;
  Labels labels;
};

Ints axes_of(const Factor& factor, const Labels& labels) {
  Ints axes;
  for (const char label : labels) axes.push_back(static_cast<int64_t>(factor.labels.find(label)));
  return axes;
}

// `order` has each of the factor's labels once.
Value* arranged(NodeContext& node, const Factor& factor, const Labels& order) {
  return order == factor.labels ? factor.value : node.transpose(factor.value, axes_of(factor, order));
}

// Takes diagonals until no label is repeated. The gather's batch axis makes sure that both sizes are equal.
void take_diagonals(NodeContext& node, Factor& factor) {
  for (size_t second = 0; second < factor.labels.size(); ++second) {
    const size_t first = factor.labels.find(factor.labels[second]);
    if (first == second) continue;
    Ints order{static_cast<int64_t>(first), static_cast<int64_t>(second)};
    Labels labels(1, factor.labels[first]);
    for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
      if (axis == first || axis == second) continue;
      order.push_back(static_cast<int64_t>(axis));
      labels += factor.labels[axis];
    }
    Value* squares = node.transpose(factor.value, order);
    if (conflict(squares->type().dim(0), squares->type().dim(1))) {
      invalid("the axes {} of {} must have one size", quote(labels.substr(0, 1)), to_string(factor.value->type()));
    }
    Value* places = node.unsqueeze(node.iota(node.size(squares, 1)), {1});
    factor = {node.add(dfp::GatherNd{.batch_axes = 1}, {squares, places}), labels};
    --second;
  }
}

void sum_all_but(NodeContext& node, Factor& factor, const Labels& needed) {
  const Ints axes = axes_of(factor, without(factor.labels, needed));
  if (!axes.empty()) {
    factor = {node.reduce(dfp::ReduceFunction::kSum, factor.value, axes), shared(factor.labels, needed)};
  }
}

// Makes one axis of the `count` from `first` on.
Value* merge_axes(NodeContext& node, Value* x, int64_t first, int64_t count) {
  if (count <= 1) return count == 1 ? x : node.unsqueeze(x, {first});
  Value* size = node.size(x, first);
  for (int64_t axis = first + 1; axis < first + count; ++axis) size = node.times(size, node.size(x, axis));
  return node.reshape_to(x, {node.shape(x, 0, first), size, node.shape(x, first + count)});
}

// Makes the axes of the given sizes from one.
Value* split_axis(NodeContext& node, Value* x, int64_t axis, Value* sizes) {
  const int64_t count = sizes->type().element_count();
  if (count <= 1) return count == 1 ? x : node.squeeze(x, {axis});
  return node.reshape_to(x, {node.shape(x, 0, axis), sizes, node.shape(x, axis + 1)});
}

// Multiplies, and sums over the labels of both that are not needed any more. All other labels must be needed.
Factor contract(NodeContext& node, const Factor& a, const Factor& b, const Labels& needed) {
  const Labels batch = shared(shared(a.labels, b.labels), needed);
  const Labels summed = without(a.labels, needed);
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);
  Value* left = arranged(node, a, batch + rows + summed);
  Value* right = arranged(node, b, batch + summed + columns);
  const int64_t first = std::ssize(batch);
  const int64_t row_axes = std::ssize(rows);
  const int64_t summed_axes = std::ssize(summed);
  const int64_t column_axes = std::ssize(columns);

  if (summed.empty()) {
    for (int64_t axis = 0; axis < column_axes; ++axis) left = node.unsqueeze(left, {-1});
    for (int64_t axis = 0; axis < row_axes; ++axis) right = node.unsqueeze(right, {first});
    return {node.times(left, right), batch + rows + columns};
  }

  // A summed axis of size 1 broadcasts too. The passes remove these where they can tell that none does.
  left = node.expand(left, node.shape(right, first, first + summed_axes));
  right = node.expand(right, node.concat({node.shape(left, first + row_axes), node.ints(Ints(column_axes, 1))}));
  Value* product = node.matmul(merge_axes(node, merge_axes(node, left, first, row_axes), first + 1, summed_axes),
                               merge_axes(node, merge_axes(node, right, first, summed_axes), first + 1, column_axes));
  product = split_axis(node, product, first + 1, node.shape(right, first + summed_axes));
  return {split_axis(node, product, first, node.shape(left, first, first + row_axes)), batch + rows + columns};
}

struct Equation {
  std::vector<Factor> factors;
  Labels result;
};

// The ellipsis's axes, and then the letters that occur once, in the order of ASCII.
Labels implicit_result(const Labels& all, int64_t ellipsis_axes) {
  Labels result = Term(kEllipsis).labels(ellipsis_axes);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::count(all.begin(), all.end(), letter) == 1) result += letter;
  }
  return result;
}

Equation read_equation(NodeContext& node) {
  std::string text = node.require<std::string>("equation");
  std::erase(text, ' ');
  const size_t arrow = std::min(text.find("->"), text.size());
  const ir::Values inputs = node.all_inputs();
  const size_t terms = std::count(text.data(), text.data() + arrow, ',') + 1;
  if (terms != inputs.size()) invalid("the equation has {} terms for {} inputs", terms, inputs.size());

  Equation equation;
  Labels all;
  int64_t ellipsis_axes = 0;
  size_t start = 0;
  for (Value* input : inputs) {
    const size_t end = std::min(text.find(',', start), arrow);
    const Term term(std::string_view(text).substr(start, end - start));
    const int64_t unnamed = term.has_ellipsis ? std::max<int64_t>(NodeContext::rank_of(input) - term.letters(), 0) : 0;
    const Labels labels = term.labels(unnamed);
    const std::string role = "the input for " + quote(text.substr(start, end - start));
    equation.factors.push_back({with_rank(node, input, std::ssize(labels), role), labels});
    all += labels;
    ellipsis_axes = std::max(ellipsis_axes, unnamed);
    start = end + 1;
  }

  equation.result = arrow == text.size() ? implicit_result(all, ellipsis_axes)
                                         : Term(std::string_view(text).substr(arrow + 2)).labels(ellipsis_axes);
  for (const char& label : equation.result) {
    const bool is_repeated = equation.result.find(label) != equation.result.rfind(label);
    if (is_repeated || !has(all, label)) {
      invalid("the output's {} is {}", quote({&label, 1}), is_repeated ? "repeated" : "in no input");
    }
  }
  return equation;
}

void import_einsum(NodeContext& node) {
  Equation equation = read_equation(node);
  std::vector<Factor>& rest = equation.factors;
  const ElementType element = rest[0].value->type().element;
  if (element == ElementType::kBool) invalid("needs numeric inputs, not bool");
  for (Factor& factor : rest) {
    if (factor.value->type().element != element) {
      invalid("the inputs must have one element type, not {} and {}", name_of(element),
              name_of(factor.value->type().element));
    }
    take_diagonals(node, factor);
    factor.value = widen(node, factor.value);
  }

  Factor product = rest[0];
  rest.erase(rest.begin());
  while (!rest.empty()) {
    // A factor that shares no label would give an outer product, which is best left until the end.
    auto next = std::find_if(rest.begin(), rest.end(),
                             [&](const Factor& factor) { return !shared(factor.labels, product.labels).empty(); });
    if (next == rest.end()) next = rest.begin();
    Factor factor = *next;
    rest.erase(next);
    Labels needed = equation.result;
    for (const Factor& later : rest) needed += without(later.labels, needed);
    sum_all_but(node, product, needed + factor.labels);
    sum_all_but(node, factor, needed + product.labels);
    product = contract(node, product, factor, needed);
  }
  sum_all_but(node, product, equation.result);
  node.set_output(node.cast(arranged(node, product, equation.result), element));
}

}  // namespace

OnnxOperators einsum_operators() { return {{"Einsum", import_einsum, 12, "An ellipsis on an input of open rank"}}; }

}  // namespace mxflow::importer
