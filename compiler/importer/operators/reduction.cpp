// Importing the reductions.
#include "dfp-format/core/ops/reduction.h"

#include <cmath>

#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/number_kinds.h"

namespace mxflow::importer {
namespace {

using dfp::ReduceFunction;
using dfp::UnaryFunction;

// Reduces any tensor along the axes that a node names.
class Reducer {
 public:
  explicit Reducer(NodeContext& node, int64_t first_opset_with_axes_as_input = 18) : node_(&node) {
    const bool as_input = node.opset() >= first_opset_with_axes_as_input;
    axes_ = as_input ? node.optional_input(1) : node.ints(node.list("axes"));
    if (axes_ == nullptr) axes_ = node.ints({});
    keep_dims_ = node.flag("keepdims", true);
    all_if_empty_ = !as_input || !node.flag("noop_with_empty_axes");
  }

  Value* operator()(dfp::ReduceFunction function, Value* x) const { return apply(function, x, keep_dims_); }
  Value* apply(dfp::ReduceFunction function, Value* x, bool keep_dims) const {
    return node_->add(dfp::Reduce{function, keep_dims, all_if_empty_}, {x, axes_});
  }

 private:
  NodeContext* node_;
  Value* axes_;
  bool keep_dims_;
  bool all_if_empty_;
};

template <dfp::ReduceFunction kFunction>
void import_reduce(NodeContext& node) {
  const Reducer reduce(node, kFunction == ReduceFunction::kSum ? 13 : 18);
  node.set_output(reduce(kFunction, node.input(0)));
}

void import_l1(NodeContext& node) {
  node.set_output(Reducer(node)(ReduceFunction::kSum, magnitude(node, node.input(0))));
}

void import_l2(NodeContext& node) {
  Value* x = widen_to_float(node, node.input(0));
  set_narrowed_output(node, node.unary(UnaryFunction::kSqrt, Reducer(node)(ReduceFunction::kSum, node.times(x, x))));
}

void import_sum_square(NodeContext& node) {
  Value* x = widen(node, node.input(0));
  set_narrowed_output(node, Reducer(node)(ReduceFunction::kSum, node.times(x, x)));
}

void import_log_sum(NodeContext& node) {
  Value* x = widen_to_float(node, node.input(0));
  set_narrowed_output(node, node.unary(UnaryFunction::kLog, Reducer(node)(ReduceFunction::kSum, x)));
}

// The maximum is taken out first, so that no exponential overflows. An infinite one stays in, since inf - inf is NaN.
void import_log_sum_exp(NodeContext& node) {
  const Reducer reduce(node);
  Value* x = widen_to_float(node, node.input(0));
  Value* largest = reduce.apply(ReduceFunction::kMaximum, x, true);
  Value* is_finite = node.less(magnitude(node, largest), node.like(x, INFINITY));
  Value* shift = node.select(is_finite, largest, node.like(x, 0));
  Value* sum = reduce(ReduceFunction::kSum, node.unary(UnaryFunction::kExp, node.minus(x, shift)));
  // Reducing the shift only gives it the shape of the sum.
  set_narrowed_output(node, node.plus(node.unary(UnaryFunction::kLog, sum), reduce(ReduceFunction::kSum, shift)));
}

}  // namespace

OnnxOperators reduction_operators() {
  return {
      {"ReduceL1", import_l1},
      {"ReduceL2", import_l2},
      {"ReduceLogSum", import_log_sum},
      {"ReduceLogSumExp", import_log_sum_exp},
      {"ReduceMax", import_reduce<ReduceFunction::kMaximum>},
      {"ReduceMean", import_reduce<ReduceFunction::kMean>},
      {"ReduceMin", import_reduce<ReduceFunction::kMinimum>},
      {"ReduceProd", import_reduce<ReduceFunction::kProduct>},
      {"ReduceSum", import_reduce<ReduceFunction::kSum>},
      {"ReduceSumSquare", import_sum_square},
  };
}

}  // namespace mxflow::importer
