// Importing pooling.
#include "compiler/importer/node_context.h"
#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/window.h"
#include "dfp-format/ops/pool.h"
#include "dfp-format/ops/reduction.h"

namespace mxflow::importer {
namespace {

dfp::Pool read_pool(NodeContext& node, dfp::PoolFunction function, bool has_dilations) {
  auto [window, is_automatic] = read_window(node, has_dilations);
  const bool ceil_mode = node.opset() >= 10 && node.flag("ceil_mode");
  // With auto_pad, the specification's formulas give the same sizes with and without ceil_mode.
  return {.function = function,
          .kernel = node.require<Ints>("kernel_shape"),
          .window = std::move(window),
          .ceil_mode = ceil_mode && !is_automatic};
}

void import_average_pool(NodeContext& node) {
  dfp::Pool pool = read_pool(node, dfp::PoolFunction::kAverage, /*has_dilations=*/node.opset() >= 19);
  pool.count_padding = node.flag("count_include_pad");
  const int64_t spatial_axes = std::ssize(pool.kernel);
  Value* x = to_channels_last(node, node.input(0), spatial_axes);
  node.set_output(to_channels_first(node, node.add(pool, {x}), spatial_axes));
}

void import_max_pool(NodeContext& node) {
  const dfp::Pool pool = read_pool(node, dfp::PoolFunction::kMax, /*has_dilations=*/node.opset() >= 10);
  const int64_t spatial_axes = std::ssize(pool.kernel);
  Value* x = to_channels_last(node, node.input(0), spatial_axes);
  node.set_output(to_channels_first(node, node.add(pool, {x}), spatial_axes));
  if (node.opset() < 8) return;

  const dfp::PoolIndices indices{.kernel = pool.kernel,
                                 .window = pool.window,
                                 .ceil_mode = pool.ceil_mode,
                                 .column_major = node.flag("storage_order")};
  if (node.wants_output(1)) node.set_output(1, to_channels_first(node, node.add(indices, {x}), spatial_axes));
}

void import_global_average_pool(NodeContext& node) {
  Value* x = node.input(0);
  const dfp::Reduce mean{.function = dfp::ReduceFunction::kMean, .keep_dims = true};
  node.set_output(node.add(mean, {x, node.axes_from(x, 2)}));
}

}  // namespace

OnnxOperators pooling_operators() {
  return {
      {"AveragePool", import_average_pool},
      {"GlobalAveragePool", import_global_average_pool},
      {"MaxPool", import_max_pool},
  };
}

}  // namespace mxflow::importer
