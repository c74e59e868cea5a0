// What the estimators of ai.onnx.ml do before and after their own arithmetic.
#pragma once

#include "compiler/importer/node_context.h"

namespace mxflow::importer {

// In TreeEnsemble's order.
enum class PostTransform { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };
constexpr auto names_of(PostTransform) { return std::array{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}; }

// x as [rows, features] of that type. A list is one row, and further axes are more features.
Value* as_rows(NodeContext& node, Value* x, ElementType type = ElementType::kFloat32);

// For scores [rows, classes].
Value* post_transformed(NodeContext& node, Value* scores, PostTransform transform);

// Both classes' scores, from the second one's [rows, 1]. That is its probability, or else a margin around 0.
Value* scores_of_two(NodeContext& node, Value* second, PostTransform transform, bool is_probability);

// For each row, the index of the first of its greatest scores.
Value* best_class(NodeContext& node, Value* scores);
// For each row of [rows, 1]: 1 if it is above the threshold, and otherwise 0.
Value* class_above(NodeContext& node, Value* second, double threshold);

}  // namespace mxflow::importer
