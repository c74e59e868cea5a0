// Whether an integer product is faster in integers or in floats on this CPU.
#include "runtime/devices/cpu/integer_costs.h"

#include <map>

#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/graph/fusion.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/formats/weight_format.h"
#include "runtime/devices/cpu/weights/integer_weights.h"
#include "runtime/devices/cpu/weights/product_cycles.h"

namespace mxflow::runtime::cpu {
namespace {

// What an open size other than the batch is taken to be.
constexpr int64_t kOpenSize = 64;
// A signal of open length has as many positions as a picture of open size. With only kOpenSize of them, the time to
// fetch the weights would hide that of the arithmetic.
constexpr int64_t kOpenPositions = kOpenSize * kOpenSize;
// For a vector of floats that is made from bytes or turned into them.
constexpr double kConversionCycles = 1.5;
// For a vector whose epilogue has a function such as SiLU, which takes it through floats in memory and back.
constexpr double kDetourCycles = 6;
// The estimates leave out that floats run in pipelines and take gates and concatenations into their products, and that
// without VNNI each input is first widened. That can cost up to this share of the whole.
constexpr double kLeastGain = 0.25;

// Without VNNI a step is a multiplication and an addition. AMD's cores add in units of their own. Intel's share three
// units between the two, or two with AVX-512; those figures follow from that, and are not measured.
double step_cycles(Isa isa) {
  if (has_dots(isa)) return kFloatStepCycles;
  if (is_amd()) return 0.55;
  return isa == Isa::kAvx512 ? 1 : 0.7;
}

// The sizes of all axes of a product's result but its channels, with a likely one for each that is open.
std::vector<int64_t> likely_sizes(const dfp::TensorType& result, bool is_convolution) {
  std::vector<int64_t> sizes;
  int64_t last_open = 0;
  int64_t positions = 1;
  for (int64_t axis = 0; axis + 1 < result.rank(); ++axis) {
    const bool is_open = !result.dim(axis).is_number();
    sizes.push_back(is_open ? (axis == 0 ? 1 : kOpenSize) : std::max<int64_t>(result.dim(axis).number(), 1));
    if (is_open) last_open = axis;
    if (axis > 0) positions = std::min(positions * std::min(sizes.back(), kOpenPositions), kOpenPositions);
  }
  if (is_convolution && last_open > 0) sizes[last_open] *= kOpenPositions / positions;
  return sizes;
}

struct Cycles {
  double floats = 0;
  double integers = 0;
  double conversions = 0;  // Of its input and its result, should only they be bytes.
};

bool has_function(const ir::Node& product) {
  for (const ir::Node* node = &product; node != nullptr; node = node->next()) {
    const auto* unary = node->as<dfp::Unary>();
    if (unary != nullptr && unary->function != dfp::UnaryFunction::kClamp &&
        unary->function != dfp::UnaryFunction::kSnap)
      return true;
  }
  return false;
}

// For a product that leads a group, and has weights of a static shape.
Cycles cycles_of(const ir::Node& product, Isa isa, bool may_use_winograd) {
  const Kernels& kernels = kernels_for(isa);
  const dfp::TensorType& result = product.output()->type();
  const dfp::TensorType weights{ElementType::kFloat32, product.input(1)->type().shape};
  const IntegerShape shape(product.op(), weights);
  if (!result.has_rank()) return {};
  const auto* integer = product.as<dfp::IntegerConv>();
  const std::vector<int64_t> sizes = likely_sizes(result, integer != nullptr);
  double rows = 1;
  for (const int64_t size : sizes) rows *= static_cast<double>(size);
  const auto vectors_of = [&](int64_t channels) {
    return rows * static_cast<double>(divide_up(channels, kernels.lanes));
  };
  const double detour = has_function(product) ? kDetourCycles * vectors_of(shape.output_channels()) : 0;
  if (shape.is_depthwise()) {
    // It is as fast either way, and so stays with its neighbours.
    const double taps = vectors_of(shape.groups) * static_cast<double>(shape.taps);
    return {taps, taps + detour, detour};
  }
  const std::optional<WeightShape> float_shape =
      integer != nullptr ? conv_weight_shape(integer->conv, weights, kernels) : matmul_weight_shape(weights, kernels);
  // Then it makes a few outputs of each input channel, which only the float kernel does well.
  if (!float_shape) return {.integers = integer != nullptr && integer->conv.groups > 1 ? 1.0 : 0.0};

  double in_floats = product_cycles(rows, *float_shape, 1, kernels);
  if (integer != nullptr && may_use_winograd && result.rank() == weights.rank()) {
    std::vector<dfp::WindowAxis> axes;
    for (int64_t axis = 0; axis + 2 < weights.rank(); ++axis) {
      axes.push_back(integer->conv.window.parameters(axis, weights.dim(axis).number()));
      axes.back().input = axes.back().output = sizes[axis + 1];
    }
    const Volume volume(axes);
    if (const std::optional<Tiling> tiling = choose_tiling(volume, sizes[0], *float_shape, kernels)) {
      in_floats = winograd_cycles(volume, sizes[0], *float_shape, *tiling, kernels);
    }
  }
  // Without VNNI, bytes are seldom safe and hardly faster.
  const Packing packing = has_dots(isa) ? Packing::kBytes : Packing::kWords;
  return {in_floats, product_cycles(rows, shape.packed(packing), 2, kernels, step_cycles(isa)) + detour,
          kConversionCycles * vectors_of(weights.dim(-2).number() * shape.groups + shape.output_channels())};
}

}  // namespace

PrefersFloats find_faster_in_floats(const ir::Graph& graph, Isa isa, bool may_use_winograd) {
  std::map<const ir::Node*, Cycles> products;
  bool has_optional_rounding = false;
  double all = 0;
  double gain = 0;
  ir::walk(graph.body(), [&](const ir::Node& node) {
    if (const auto* quantize = node.as<dfp::Quantize>()) has_optional_rounding |= quantize->is_optional;
    if (!dfp::is_integer_product(node.op()) || ir::group_of(node) == nullptr || node.previous() != nullptr) return;
    if (!node.input(1)->is_constant() || node.input(1)->type().element_count() == 0) return;
    const Cycles& cycles = products[&node] = cycles_of(node, isa, may_use_winograd);
    all += cycles.floats;
    gain += std::max(cycles.floats - cycles.integers, -cycles.conversions);
  });
  const bool gains_little = has_optional_rounding && gain < (has_dots(isa) ? 0 : kLeastGain * all);
  if (isa == Isa::kPortable || gains_little) return [](const ir::Node& /*product*/) { return true; };
  return [products = std::move(products)](const ir::Node& product) {
    const auto cycles = products.find(&product);
    return cycles != products.end() && cycles->second.floats + cycles->second.conversions < cycles->second.integers;
  };
}

}  // namespace mxflow::runtime::cpu
