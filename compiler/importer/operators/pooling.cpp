// Importing pooling, and its inverse.
#include "compiler/importer/operators/pooling.h"

#include <llvm/ADT/STLExtras.h>

#include "compiler/importer/operator_table.h"
#include "compiler/importer/operators/broadcasting.h"
#include "compiler/importer/operators/checks.h"
#include "compiler/importer/operators/number_kinds.h"
#include "compiler/importer/operators/window.h"
#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"

namespace mxflow::importer {
namespace {

dfp::Pool read_pool(NodeContext& node, dfp::PoolFunction function, bool has_ceil_mode, bool has_dilations) {
  auto [window, is_automatic] = read_window(node, has_dilations, /*is_pool=*/true);
  const bool ceil_mode = has_ceil_mode && node.flag("ceil_mode");
  // With auto_pad, the specification's formulas give the same sizes with and without ceil_mode.
  return {.function = function,
          .kernel = node.require<Ints>("kernel_shape"),
          .window = std::move(window),
          .ceil_mode = ceil_mode && !is_automatic};
}

Value* pool_channels_first(NodeContext& node, const dfp::Pool& pool, Value* x) {
  const int64_t spatial_axes = std::ssize(pool.kernel);
  return to_channels_first(node, node.add(pool, {to_channels_last(node, x, spatial_axes)}), spatial_axes);
}

void import_average_pool(NodeContext& node) { node.set_output(average_pool(node, node.input(0), node.opset())); }

void import_max_pool(NodeContext& node) {
  const dfp::Pool pool = read_pool(node, dfp::PoolFunction::kMax, node.opset() >= 10, node.opset() >= 10);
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

void import_nhwc_max_pool(NodeContext& node) { node.set_output(max_pool(node, node.input(0), /*channels_last=*/true)); }

// A window of which the mask leaves nothing gives the lowest number.
void import_max_pool_with_mask(NodeContext& node) {
  Value* x = widen(node, as_float(node.input(0)));
  Value* mask = broadcast_onto(node, as_integer(node.input(1)), x);
  node.flag("storage_order");  // There are no indices to count.
  Value* lowest = node.like(x, std::numeric_limits<float>::lowest());
  set_narrowed_output(node, max_pool(node, node.select(node.equal(mask, node.like(mask, 0)), lowest, x)));
}

template <dfp::ReduceFunction kFunction>
void import_global_pool(NodeContext& node) {
  node.set_output(pool_globally(node, kFunction, node.input(0)));
}

// Sets the output to the p-norms of the sets of elements that `sum` adds up.
template <class Sum>
void import_norm(NodeContext& node, const Sum& sum) {
  Value* x = node.input(0);
  const double p = node.opset() >= 2 ? static_cast<double>(node.integer("p", 2)) : node.real("p", 2);
  if (!(p >= 1)) invalid("p must be 1 or more, not {}", p);
  x = node.unary(dfp::UnaryFunction::kAbs, x);
  if (p != 1 && p != 2) {
    // Higher powers soon leave the range of a float32.
    x = node.cast(x, ElementType::kFloat64);
    x = sum(node.binary(dfp::BinaryFunction::kPower, x, node.like(x, p)));
    x = node.binary(dfp::BinaryFunction::kPower, x, node.like(x, 1 / p));
  } else {
    x = widen(node, x);
    x = p == 1 ? sum(x) : node.unary(dfp::UnaryFunction::kSqrt, sum(node.times(x, x)));
  }
  set_narrowed_output(node, x);
}

void import_lp_pool(NodeContext& node) {
  const dfp::Pool pool = read_pool(node, dfp::PoolFunction::kSum, node.opset() >= 18, node.opset() >= 18);
  import_norm(node, [&](Value* x) { return pool_channels_first(node, pool, x); });
}

void import_global_lp_pool(NodeContext& node) {
  import_norm(node, [&](Value* x) { return pool_globally(node, dfp::ReduceFunction::kSum, x); });
}

// The shape that MaxUnpool gives when it is told none: the least that pools to x's.
Value* least_unpooled_shape(NodeContext& node, Value* x) {
  const Ints kernel = node.require<Ints>("kernel_shape");
  const dfp::Window window{.strides = node.list("strides"), .pads = node.list("pads")};
  window.check(kernel.size());
  if (x->type().has_rank() && x->type().rank() != kernel.size() + 2) {
    invalid("a {}-D kernel needs an input of rank {}, not {}", kernel.size(), kernel.size() + 2, to_string(x->type()));
  }
  Ints factors{1, 1};
  Ints terms{0, 0};
  for (size_t index = 0; index < kernel.size(); ++index) {
    const dfp::WindowAxis axis = window.parameters(index, kernel[index]);
    factors.push_back(axis.stride);
    terms.push_back(axis.kernel - axis.stride - axis.pad_begin - axis.pad_end);
  }
  Value* sizes = node.reshape(node.shape(x), {std::ssize(factors)});
  return node.plus(node.times(sizes, node.ints(factors)), node.ints(terms));
}

// MaxPool's indices count in the tensor that it pooled, which has the shape `output_shape`. ONNX's own reference counts
// them in the least shape, and then pads that. The two agree unless pooling dropped an edge, and then only the first
// inverts a MaxPool. So it serves all indices that the model computes, and the second those that it is given.
void import_max_unpool(NodeContext& node) {
  Value* x = node.input(0);
  Value* indices = node.input(1);
  Value* given = node.optional_input(2);
  Value* shape = least_unpooled_shape(node, x);
  if (given != nullptr) {
    given = with_shape_of(node, given, shape, "output_shape");
    const bool are_given =
        indices->constant() != nullptr || llvm::is_contained(node.graph().body().arguments(), indices);
    shape = are_given ? node.binary(dfp::BinaryFunction::kMinimum, shape, given) : given;
  }
  Value* count = node.reduce(dfp::ReduceFunction::kProduct, shape, {0}, /*keep_dims=*/true);
  indices = node.reshape(with_shape_of(node, indices, x, "the tensor of indices"), {-1});
  indices = provided(node, indices, node.less_or_equal(node.index(0), indices), "a negative index is out of range");
  Value* y = node.add(dfp::ScatterElements{}, {node.expand(node.like(x, 0), count), indices, node.reshape(x, {-1})});
  y = node.reshape_to(y, {shape});
  if (given != nullptr && shape != given) {
    y = node.add(dfp::Pad{}, {y, node.concat({node.minus(shape, shape), node.minus(given, shape)})});
  }
  node.set_output(y);
}

}  // namespace

Value* average_pool(NodeContext& node, Value* x, int64_t opset, bool channels_last) {
  dfp::Pool pool = read_pool(node, dfp::PoolFunction::kAverage, opset >= 10, opset >= 19);
  pool.count_padding = opset >= 7 && node.flag("count_include_pad");
  return channels_last ? node.add(pool, {x}) : pool_channels_first(node, pool, x);
}

Value* max_pool(NodeContext& node, Value* x, bool channels_last) {
  const dfp::Pool pool = read_pool(node, dfp::PoolFunction::kMax, /*has_ceil_mode=*/true, /*has_dilations=*/true);
  return channels_last ? node.add(pool, {x}) : pool_channels_first(node, pool, x);
}

Value* pool_globally(NodeContext& node, dfp::ReduceFunction function, Value* x) {
  return node.add(dfp::Reduce{.function = function, .keep_dims = true}, {x, node.axes_from(x, 2)});
}

OnnxOperators pooling_operators() {
  return {
      {"AveragePool", import_average_pool},
      {"GlobalAveragePool", import_global_pool<dfp::ReduceFunction::kMean>},
      {"GlobalLpPool", import_global_lp_pool},
      {"GlobalMaxPool", import_global_pool<dfp::ReduceFunction::kMaximum>},
      {"LpPool", import_lp_pool},
      {"MaxPool", import_max_pool},
      {"MaxUnpool", import_max_unpool, 9},
      {"com.microsoft.MaxpoolWithMask", import_max_pool_with_mask},
      {"com.microsoft.NhwcMaxPool", import_nhwc_max_pool},
  };
}

}  // namespace mxflow::importer
