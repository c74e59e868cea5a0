// From decision trees as ONNX has them to the operands of a dfp::Forest.
#pragma once

#include "compiler/ir/builder.h"
#include "dfp-format/core/ops/estimators.h"

namespace mxflow::importer {

// In TreeEnsemble's order.
enum class TreeTest { kAtMost, kLess, kAtLeast, kGreater, kEqual, kNotEqual, kMember };

// A place is a branch's index, or ~i for leaf i. They may come in any order, and several ways may lead to one.
struct OnnxTrees {
  struct Branch {
    TreeTest test = TreeTest::kAtMost;
    int64_t feature = 0;
    std::vector<double> values;  // One, unless they are the members.
    bool nan_is_true = false;
    int64_t if_true = 0;
    int64_t if_false = 0;
  };
  using Leaf = std::vector<std::pair<int64_t, double>>;  // Targets, and their weights.

  std::vector<Branch> branches;
  std::vector<Leaf> leaves;
  dfp::Ints roots;

  // Whether float32 holds every branch's values.
  bool fits_float32() const;
};

// The rows must be float64, unless the trees fit float32. Throws for a cycle, or an index out of range.
ir::Value* add_forest(ir::Builder& builder, ir::Value* rows, OnnxTrees trees, const dfp::Forest& op);

}  // namespace mxflow::importer
