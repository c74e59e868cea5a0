// Importing the reductions.
#include "dfp-format/ops/reduction.h"
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"

namespace mxflow::importer {
namespace {

// The axes became an input in opset `kAxesAsInput`, which differs among the reductions.
template <dfp::ReduceFunction kFunction, int64_t kAxesAsInput>
void import_reduce(NodeContext& node) {
  Value* x = node.input(0);
  const bool as_input = node.opset() >= kAxesAsInput;
  Value* axes = as_input ? node.optional_input(1) : node.ints(node.list("axes"));
  const dfp::Reduce reduce{.function = kFunction,
                           .keep_dims = node.flag("keepdims", true),
                           .all_if_empty = !as_input || !node.flag("noop_with_empty_axes")};
  node.set_output(node.add(reduce, {x, axes != nullptr ? axes : node.ints({})}));
}

}  // namespace

OnnxOperators reduction_operators() {
  return {
      {"ReduceMean", import_reduce<dfp::ReduceFunction::kMean, 18>},
  };
}

}  // namespace mxflow::importer
