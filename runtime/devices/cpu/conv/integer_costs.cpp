// Whether an integer product is faster in integers or in floats on this CPU.
#include "runtime/devices/cpu/conv/integer_costs.h"

#include <map>

#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/core/ops/quantization.h"
#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/gemm/matmul.h"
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
  if (has_vnni(isa)) return kFloatStepCycles;
#ifdef __x86_64__
  if (__builtin_cpu_is("amd")) return 0.55;
#endif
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

bool has_function(std::span<const dfp::Node> nodes) {
  return std::any_of(nodes.begin(), nodes.end(), [](const dfp::Node& node) {
    const auto* unary = node.op.as<dfp::Unary>();
    return unary != nullptr && unary->function != dfp::UnaryFunction::kClamp &&
           unary->function != dfp::UnaryFunction::kSnap;
  });
}

// For a product with weights of a static shape, and the nodes of its group.
Cycles cycles_of(const dfp::Model& model, std::span<const dfp::Node> group, Isa isa, bool may_use_winograd) {
  const dfp::Node& product = group[0];
  const Kernels& kernels = kernels_for(isa);
  const dfp::TensorType& result = model.values[product.outputs[0]].fact.type;
  const dfp::TensorType weights{ElementType::kFloat32, model.values[product.inputs[1]].fact.type.shape};
  const IntegerShape shape(product.op, weights);
  if (!result.has_rank()) return {};
  const auto* integer = product.op.as<dfp::IntegerConv>();
  const std::vector<int64_t> sizes = likely_sizes(result, integer != nullptr);
  double rows = 1;
  for (const int64_t size : sizes) rows *= static_cast<double>(size);
  const auto vectors_of = [&](int64_t channels) {
    return rows * static_cast<double>(divide_up(channels, kernels.lanes));
  };
  const double detour = has_function(group) ? kDetourCycles * vectors_of(shape.output_channels()) : 0;
  if (shape.is_depthwise()) {
    // It is as fast either way, and so stays with its neighbours.
    const double taps = vectors_of(shape.groups) * static_cast<double>(shape.taps);
    return {taps, taps + detour, detour};
  }
  const std::optional<WeightShape> float_shape = integer != nullptr
                                                     ? conv_weight_shape(integer->conv, weights, kernels)
                                                     : matmul_weight_shape(dfp::MatMul(), weights, kernels);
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
  const Packing packing = has_vnni(isa) ? Packing::kBytes : Packing::kWords;
  return {in_floats, product_cycles(rows, shape.packed(packing), 2, kernels, step_cycles(isa)) + detour,
          kConversionCycles * vectors_of(weights.dim(-2).number() * shape.groups + shape.output_channels())};
}

struct Survey {
  std::map<dfp::ValueId, Cycles> products;  // By their results.
  bool has_optional_rounding = false;
};

void survey(const dfp::Model& model, const dfp::Region& region, Isa isa, bool may_use_winograd, Survey& found) {
  for (const dfp::Node& node : region.nodes) {
    for (const dfp::Region& inner : node.regions) survey(model, inner, isa, may_use_winograd, found);
    if (const auto* quantize = node.op.as<dfp::Quantize>()) found.has_optional_rounding |= quantize->is_optional;
  }
  if (region.nodes.empty() || !dfp::is_integer_product(region.nodes[0].op)) return;
  const dfp::Value& weights = model.values[region.nodes[0].inputs[1]];
  if (!weights.is_constant() || weights.fact.type.element_count() == 0) return;
  found.products[region.nodes[0].outputs[0]] = cycles_of(model, region.nodes, isa, may_use_winograd);
}

}  // namespace

std::function<bool(const dfp::Node&)> find_faster_in_floats(const dfp::Model& model, Isa isa, bool may_use_winograd) {
  Survey found;
  survey(model, model.body, isa, may_use_winograd, found);
  double all = 0;
  double gain = 0;
  for (const auto& [result, cycles] : found.products) {
    all += cycles.floats;
    gain += std::max(cycles.floats - cycles.integers, -cycles.conversions);
  }
  const bool gains_little = found.has_optional_rounding && gain < (has_vnni(isa) ? 0 : kLeastGain * all);
  if (isa == Isa::kPortable || gains_little) return [](const dfp::Node& /*product*/) { return true; };
  return [products = std::move(found.products)](const dfp::Node& product) {
    const auto cycles = products.find(product.outputs[0]);
    return cycles != products.end() && cycles->second.floats + cycles->second.conversions < cycles->second.integers;
  };
}

}  // namespace mxflow::runtime::cpu
