// Importing the linear models and support vector machines of ai.onnx.ml.
#include <cmath>
#include <numeric>

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/lookup.h"
#include "compiler/importer/operators/ml_scores.h"
#include "dfp-format/core/ops/estimators.h"

namespace mxflow::importer {
namespace {

// The attribute as a matrix with so many rows.
Value* matrix_attribute(NodeContext& node, std::string_view name, int64_t rows) {
  const auto numbers = node.require<Floats>(name);
  if (rows < 1 || numbers.empty() || numbers.size() % rows != 0) {
    invalid("attribute {} has {} numbers, which do not make {} rows", quote(name), numbers.size(), rows);
  }
  return node.reshape(node.floats(numbers), {rows, -1});
}

// [rows of x, rows of the matrix]
Value* dot_products(NodeContext& node, Value* x, Value* matrix) {
  return node.matmul(x, node.transpose(matrix, {1, 0}));
}

Value* list_attribute(NodeContext& node, std::string_view name, int64_t count) {
  const auto numbers = node.require<Floats>(name);
  if (std::ssize(numbers) < count)
    invalid("attribute {} must have {} numbers, not {}", quote(name), count, numbers.size());
  return node.floats({numbers.begin(), numbers.begin() + count});
}

Value* linear_scores(NodeContext& node, int64_t count) {
  Value* scores = dot_products(node, as_rows(node, node.input(0)), matrix_attribute(node, "coefficients", count));
  const Floats intercepts = node.find<Floats>("intercepts").value_or(Floats());
  if (intercepts.empty()) return scores;
  if (std::ssize(intercepts) != count) invalid("has {} intercepts for {} targets", intercepts.size(), count);
  return node.plus(scores, node.floats(intercepts));
}

void import_linear_regressor(NodeContext& node) {
  node.set_output(post_transformed(node, linear_scores(node, node.integer("targets", 1)),
                                   node.choice<PostTransform>("post_transform")));
}

void import_linear_classifier(NodeContext& node) {
  node.integer("multi_class", 0);  // It tells how the model was trained.
  const Item labels = integers_or_strings(node, "classlabels_ints", "classlabels_strings");
  const auto transform = node.choice<PostTransform>("post_transform");
  const bool has_one_score =
      length_of_list(labels) == 2 && node.find<Floats>("intercepts").value_or(Floats()).size() == 1;
  Value* scores = linear_scores(node, has_one_score ? 1 : length_of_list(labels));
  node.set_item(0, pick_from(node, labels, has_one_score ? class_above(node, scores, 0) : best_class(node, scores)));
  node.set_output(
      1, has_one_score ? scores_of_two(node, scores, transform, true) : post_transformed(node, scores, transform));
}

// The squares are far greater than their difference, so they need float64.
Value* squared_distances(NodeContext& node, Value* x, Value* vectors) {
  x = node.cast(x, ElementType::kFloat64);
  vectors = node.cast(vectors, ElementType::kFloat64);
  const auto squares = [&](Value* rows, bool keeps_axis) {
    return node.reduce(dfp::ReduceFunction::kSum, node.times(rows, rows), {1}, keeps_axis);
  };
  Value* products = dot_products(node, x, node.plus(vectors, vectors));
  return node.cast(node.minus(node.plus(squares(x, true), squares(vectors, false)), products), ElementType::kFloat32);
}

// [rows, vectors]. Without support vectors, it is the rows themselves.
Value* kernel_values(NodeContext& node, int64_t vector_count) {
  Value* x = as_rows(node, node.input(0));
  const size_t kernel = node.choice("kernel_type", std::array{"LINEAR", "POLY", "RBF", "SIGMOID"});
  Floats parameters = node.find<Floats>("kernel_params").value_or(Floats());
  parameters.resize(3);
  if (vector_count == 0) {
    node.find<Floats>("support_vectors");
    return x;
  }
  Value* vectors = matrix_attribute(node, "support_vectors", vector_count);
  if (kernel == 0) return dot_products(node, x, vectors);
  if (kernel == 2) {
    return node.unary(dfp::UnaryFunction::kExp,
                      node.times(squared_distances(node, x, vectors), node.like(x, -parameters[0])));
  }
  Value* inner =
      node.plus(node.times(dot_products(node, x, vectors), node.like(x, parameters[0])), node.like(x, parameters[1]));
  return kernel == 1 ? node.binary(dfp::BinaryFunction::kPower, inner, node.like(x, parameters[2]))
                     : node.unary(dfp::UnaryFunction::kTanh, inner);
}

void import_svm_regressor(NodeContext& node) {
  Value* y =
      dot_products(node, kernel_values(node, node.integer("n_supports", 0)), matrix_attribute(node, "coefficients", 1));
  y = node.plus(y, list_attribute(node, "rho", 1));
  if (node.flag("one_class")) y = node.select(node.less(node.like(y, 0), y), node.like(y, 1), node.like(y, -1));
  node.set_output(post_transformed(node, y, node.choice<PostTransform>("post_transform")));
}

// [rows, pairs]: above 0 where a pair's first class wins. The pairs go (0, 1), (0, 2), ..., (1, 2), ...
// A class's vectors have a row of coefficients for each of the other classes.
Value* pair_scores(NodeContext& node, Value* kernel, const Ints& vector_counts) {
  const int64_t classes = std::ssize(vector_counts);
  Value* rho = list_attribute(node, "rho", classes * (classes - 1) / 2);
  Value* coefficients = matrix_attribute(node, "coefficients", classes - 1);
  if (conflict(coefficients->type().dim(1), kernel->type().dim(1))) invalid("the coefficients do not fit the vectors");
  ir::Values sums;
  Ints firsts;
  Ints seconds;
  int64_t start = 0;
  for (int64_t i = 0; i < classes; ++i) {
    const int64_t end = start + vector_counts[i];
    sums.push_back(dot_products(node, node.slice(kernel, 1, start, end), node.slice(coefficients, 1, start, end)));
    start = end;
    for (int64_t j = i + 1; j < classes; ++j) {
      firsts.push_back(i * (classes - 1) + j - 1);
      seconds.push_back(j * (classes - 1) + i);
    }
  }
  Value* all = node.concat(sums, 1);
  return node.plus(node.plus(node.gather(all, node.ints(firsts), 1), node.gather(all, node.ints(seconds), 1)), rho);
}

// From how far each pair's first class wins, between 0 and 1, to [rows, classes, classes].
Value* table_of_wins(NodeContext& node, Value* wins, int64_t classes) {
  const int64_t pairs = classes * (classes - 1) / 2;
  Ints places(classes * classes, 2 * pairs);
  int64_t pair = 0;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j, ++pair) {
      places[i * classes + j] = pair;
      places[j * classes + i] = pairs + pair;
    }
  }
  Value* zeros = node.expand(node.like(wins, 0), node.concat({node.size(wins, 0), node.ints({1})}));
  return node.gather(node.concat({wins, node.minus(node.like(wins, 1), wins), zeros}, 1),
                     node.reshape(node.ints(places), {classes, classes}), 1);
}

Value* class_probabilities(NodeContext& node, Value* scores, int64_t classes) {
  constexpr float kLeast = 1e-7F;
  const int64_t pairs = classes * (classes - 1) / 2;
  Value* odds =
      node.plus(node.times(scores, list_attribute(node, "prob_a", pairs)), list_attribute(node, "prob_b", pairs));
  Value* wins = node.unary(dfp::UnaryFunction::kSigmoid, node.unary(dfp::UnaryFunction::kNegate, odds));
  return node.add(dfp::CouplePairs{},
                  {table_of_wins(node, node.unary(dfp::UnaryFunction::kClamp, wins, kLeast, 1 - kLeast), classes)});
}

void import_svm_classifier(NodeContext& node) {
  const Item labels = integers_or_strings(node, "classlabels_ints", "classlabels_strings");
  const int64_t classes = length_of_list(labels);
  const auto transform = node.choice<PostTransform>("post_transform");
  const Ints counts = node.list("vectors_per_class");
  if (!std::ranges::all_of(counts, [](int64_t count) { return count >= 0 && count <= INT32_MAX; })) {
    invalid("vectors_per_class must hold counts");
  }
  const int64_t vector_count = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  Value* kernel = kernel_values(node, vector_count);
  node.find<Floats>("prob_b");
  const bool has_probabilities = !node.find<Floats>("prob_a").value_or(Floats()).empty();
  if (vector_count == 0) {
    Value* scores = node.plus(dot_products(node, kernel, matrix_attribute(node, "coefficients", classes)),
                              list_attribute(node, "rho", 1));
    node.set_item(0, pick_from(node, labels, best_class(node, scores)));
    return node.set_output(1, post_transformed(node, scores, transform));
  }
  if (std::ssize(counts) != classes) invalid("has {} classes, but {} vectors_per_class", classes, counts.size());
  Value* scores = pair_scores(node, kernel, counts);
  Value* wins = table_of_wins(node, node.cast(node.less(node.like(scores, 0), scores), ElementType::kFloat32), classes);
  node.set_item(0, pick_from(node, labels, best_class(node, node.reduce(dfp::ReduceFunction::kSum, wins, {2}))));
  if (has_probabilities) scores = class_probabilities(node, scores, classes);
  node.set_output(1, classes == 2 && !has_probabilities
                         ? scores_of_two(node, scores, transform, transform != PostTransform::kNone)
                         : post_transformed(node, scores, transform));
}

}  // namespace

OnnxOperators ml_linear_operators() {
  return {
      {"ai.onnx.ml.LinearClassifier", import_linear_classifier},
      {"ai.onnx.ml.LinearRegressor", import_linear_regressor},
      {"ai.onnx.ml.SVMClassifier", import_svm_classifier},
      {"ai.onnx.ml.SVMRegressor", import_svm_regressor},
  };
}

}  // namespace mxflow::importer
