// Convolution as a product over lists of input pointers, with no im2col buffer.
#include "runtime/devices/cpu/conv/conv.h"

#include <utility>

#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/cpu/conv/window_inputs.h"
#include "runtime/devices/cpu/weights/paired_weights.h"

namespace mxflow::runtime::cpu {
namespace {

bool is_supported(const dfp::TensorType& weights) {
  return weights.element == ElementType::kFloat32 && weights.rank() <= kMostSpatialAxes + 2 &&
         weights.element_count() > 0;
}

}  // namespace

// With one channel in and few out of each group, the register tile would be nearly empty.
bool is_depthwise(const dfp::Op& op, const dfp::TensorType& weights, const Kernels& kernels) {
  const int64_t groups = op.as<dfp::Conv>()->groups;
  return is_supported(weights) && groups > 1 && weights.dim(-2) == dfp::Dim(1) &&
         weights.dim(-1).number() <= groups * 2 * kernels.lanes;
}

bool is_pointwise(const Call& call) {
  const auto* conv = call.op->as<dfp::Conv>();
  if (conv == nullptr || conv->groups != 1) return false;
  const std::vector<dfp::WindowAxis> axes = conv->axes(call.operands());
  return std::all_of(axes.begin(), axes.end(), [](const dfp::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

std::optional<WeightShape> window_weight_shape(int64_t groups, const dfp::TensorType& weights, const Kernels& kernels) {
  if (!is_supported(weights)) return std::nullopt;
  const int64_t output_channels = weights.dim(-1).number();
  const int64_t columns = output_channels / groups;
  return WeightShape{weights.element_count() / output_channels, groups, columns,
                     prefers_dots(columns, weights.dim(-2).number(), kernels)};
}

std::optional<WeightShape> conv_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                             const Kernels& kernels) {
  if (is_depthwise(op, weights, kernels)) return std::nullopt;
  return window_weight_shape(op.as<dfp::Conv>()->groups, weights, kernels);
}

const Packed* pack_conv(const ir::Node& node, const WeightShape& shape, bool may_use_winograd, WeightStore& store) {
  const Method method = store.method_of(node);
  const Packed* grouped = method != Method::kPlain ? pack_small_groups(node, shape, store) : nullptr;
  if (grouped != nullptr) return grouped;
  const dfp::TensorType& x = node.input(0)->type();
  const ir::Value& weights = *node.input(1);
  const NarrowWeights* narrow = pack_unwidened(weights, shape, store);
  const std::optional<Tiling> tiling =
      may_use_winograd ? conv_tiling(node.op(), x, weights.type(), store.kernels, narrow != nullptr, method)
                       : std::nullopt;
  const bool has_one_tap = shape.depth == weights.type().dim(-2).number();
  if (narrow == nullptr) {
    const Packed* paired = has_one_tap ? pack_paired(node, shape, store) : nullptr;
    return paired != nullptr ? paired : store.floats(weights, shape, tiling, 0);
  }
  // An open shape may turn out to suit Winograd's method.
  const bool may_suit = may_use_winograd && !x.is_static() && !has_one_tap;
  if (tiling || may_suit) return store.narrow(*narrow, tiling);
  return narrow;
}

// An open batch counts as 1.
std::optional<Tiling> conv_tiling(const dfp::Op& op, const dfp::TensorType& x, const dfp::TensorType& weights,
                                  const Kernels& kernels, bool has_narrow_weights, Method method) {
  dfp::Fact input{x};
  if (x.has_rank() && !x.dim(0).is_number()) (*input.type.shape)[0] = 1;
  if (!input.type.is_static() || method == Method::kPlain) return std::nullopt;
  const dfp::Fact filter{weights};
  const std::array facts{&std::as_const(input), &filter};
  return choose_tiling(Volume(op.as<dfp::Conv>()->axes({facts})), input.type.dim(0).number(),
                       *conv_weight_shape(op, weights, kernels), kernels, has_narrow_weights, tile_size_of(method));
}

Product product_of_conv(const Call& call, const Kernels& kernels) {
  const WeightShape shape = *conv_weight_shape(*call.op, call.input(1), kernels);
  if (is_pointwise(call)) return product_of_rows(call.input(0), shape);
  Product product{.weights = shape, .rows = call.output().element_count() / call.output().dim(-1).number()};
  find_window_inputs(product, Volume(call.op->as<dfp::Conv>()->axes(call.operands())), call.input(0).dim(-1).number(),
                     kernels);
  return product;
}

std::optional<Kernel> make_conv(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const dfp::Conv& conv = *call.op->as<dfp::Conv>();
  if (!is_supported(call.input(1))) return std::nullopt;
  if (is_depthwise(*call.op, call.input(1), target.kernels)) return make_depthwise(calls, target);
  if (target.has_small_groups) return make_small_groups(calls, target);

  std::optional<Epilogue> epilogue = Epilogue::match(calls, Epilogue::after_window(call), target.kernels);
  if (!epilogue) return std::nullopt;

  const std::vector<dfp::WindowAxis> axes = conv.axes(call.operands());
  if (const std::optional<Tiling>& tiling = target.tiling) {
    const Convolution layer{Volume(axes), call.output().dim(0).number(),
                            *conv_weight_shape(*call.op, call.input(1), target.kernels)};
    Kernel kernel = make_winograd(layer, *tiling, std::move(*epilogue), target);
    kernel.name = fmt::format("conv {} winograd {}{}", describe_window(axes), tiling->outputs(),
                              tiling->is_on_the_fly ? " on the fly" : "");
    return kernel;
  }

  Kernel kernel = make_product(product_of_conv(call, target.kernels), std::move(*epilogue), target);
  kernel.name.insert(0, "conv " + describe_window(axes));
  return kernel;
}

}  // namespace mxflow::runtime::cpu
