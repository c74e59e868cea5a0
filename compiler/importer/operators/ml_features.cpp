// Importing the operators of ai.onnx.ml that scale, fill, pick and join numeric features.
#include <cmath>

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/ml_scores.h"
#include "compiler/importer/operators/number_kinds.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::importer {
namespace {

// A constant list with one number for all features or one for each, in x's type.
Value* by_feature(NodeContext& node, Value* list, Value* x) {
  list = node.cast(list, x->type().element);
  return list->type().element_count() == 1 ? node.reshape(list, {}) : list_along(node, list, x, -1, "an attribute");
}

void import_scaler(NodeContext& node) {
  Value* x = as_number(node.input(0));
  if (x->type().element != ElementType::kFloat64) x = node.cast(x, ElementType::kFloat32);
  const auto list = [&](std::string_view name, float fallback) {
    return by_feature(node, node.floats(node.find<Floats>(name).value_or(Floats{fallback})), x);
  };
  Value* centered = node.minus(x, list("offset", 0));
  node.set_output(node.cast(node.times(centered, list("scale", 1)), ElementType::kFloat32));
}

// A row whose norm is 0 stays as it is.
void import_normalizer(NodeContext& node) {
  using enum dfp::ReduceFunction;
  Value* x = node.cast(as_number(node.input(0)), ElementType::kFloat32);
  const size_t kind = node.choice("norm", std::array{"MAX", "L1", "L2"});
  Value* norm = kind == 0   ? node.reduce(kMaximum, x, {-1}, true)
                : kind == 1 ? node.reduce(kSum, magnitude(node, x), {-1}, true)
                            : node.unary(dfp::UnaryFunction::kSqrt, node.reduce(kSum, node.times(x, x), {-1}, true));
  node.set_output(node.over(x, node.select(node.equal(norm, node.like(x, 0)), node.like(x, 1), norm)));
}

void import_binarizer(NodeContext& node) {
  Value* x = as_number(node.input(0));
  Value* wide = widen_to_float(node, x);
  node.set_output(node.cast(node.less(node.like(wide, node.real("threshold", 0)), wide), x->type().element));
}

void import_imputer(NodeContext& node) {
  Value* x = as_number(node.input(0));
  const bool has_floats = dfp::is_float(x->type().element);
  const Floats reals = node.find<Floats>("imputed_value_floats").value_or(Floats());
  const Ints integers = node.list("imputed_value_int64s");
  const float real = node.real("replaced_value_float", 0);
  const int64_t integer = node.integer("replaced_value_int64", 0);
  if (has_floats ? reals.empty() : integers.empty()) invalid("has no imputed values for {}", to_string(x->type()));
  Value* is_missing = !has_floats        ? node.equal(node.cast(x, ElementType::kInt64), node.index(integer))
                      : std::isnan(real) ? node.logical_not(node.equal(x, x))
                                         : node.equal(x, node.like(x, real));
  node.set_output(
      node.select(is_missing, by_feature(node, has_floats ? node.floats(reals) : node.ints(integers), x), x));
}

// A list gives one row.
void import_array_feature_extractor(NodeContext& node) {
  Value* x = node.input(0);
  Value* y = node.gather(x, node.reshape(node.input(1), {-1}), -1);
  if (x->type().has_rank() && x->type().rank() > 1) return node.set_output(y);
  node.set_output(node.expand(y, node.ints({1, 1})));
}

// Each input is cut, or filled with zeros, to its number of features.
void import_feature_vectorizer(NodeContext& node) {
  const auto widths = node.require<Ints>("inputdimensions");
  ir::Values parts = node.all_inputs();
  if (widths.size() != parts.size()) invalid("has {} inputs, but {} inputdimensions", parts.size(), widths.size());
  for (size_t index = 0; index < parts.size(); ++index) {
    if (widths[index] < 0 || widths[index] > dfp::kMaxElements)
      invalid("an input cannot have {} features", widths[index]);
    Value* rows = as_rows(node, parts[index]);
    Value* missing = node.minus(node.ints({widths[index]}), node.size(rows, 1));
    parts[index] = node.add(dfp::Pad{}, {rows, node.concat({node.ints({0, 0, 0}), missing})});
  }
  node.set_output(node.concat(parts, 1));
}

}  // namespace

OnnxOperators ml_feature_operators() {
  return {
      {"ai.onnx.ml.ArrayFeatureExtractor", import_array_feature_extractor},
      {"ai.onnx.ml.Binarizer", import_binarizer},
      {"ai.onnx.ml.FeatureVectorizer", import_feature_vectorizer},
      {"ai.onnx.ml.Imputer", import_imputer},
      {"ai.onnx.ml.Normalizer", import_normalizer},
      {"ai.onnx.ml.Scaler", import_scaler},
  };
}

}  // namespace mxflow::importer
