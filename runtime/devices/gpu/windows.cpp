// Convolution, its transpose and pooling, and the matrix product, which is a window of one tap.
#include <algorithm>
#include <numeric>

#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/pool.h"
#include "runtime/devices/gpu/libraries.h"

namespace mxflow::runtime::gpu {
namespace {

constexpr int64_t kLongestReach = 1 << 24;
constexpr int64_t kMostPhases = 1 << 12;
// A plain sum of more floats than this loses too much.
constexpr int64_t kMostPooledTaps = 1 << 14;

// An axis with no taps still needs a divisor.
struct Phase {
  Axis axis;
  int64_t taps;
};

Phase plain(const dfp::WindowAxis& axis) {
  const auto number = [](int64_t value) { return static_cast<int>(value); };
  return {{.positions = divisor_of(axis.output),
           .taps = divisor_of(axis.kernel),
           .input = number(axis.input),
           .origin = number(-axis.pad_begin),
           .stride = number(axis.stride),
           .dilation = number(axis.dilation),
           .all_taps = number(axis.kernel),
           .tap_step = 1,
           .output = number(axis.output),
           .output_step = 1,
           .padded_end = number(axis.input + axis.pad_end)},
          axis.kernel};
}

// The outputs that lie a stride apart take the same taps. In a transposed axis, `output` is the input's size.
std::vector<Phase> phases_of(const dfp::WindowAxis& axis) {
  std::vector<Phase> phases;
  const int64_t tap_step = axis.stride / std::gcd(axis.stride, axis.dilation);
  for (int64_t first = 0; first < std::min(axis.stride, axis.input); ++first) {
    int64_t tap = 0;
    const auto distance = [&] { return first + axis.pad_begin - tap * axis.dilation; };
    while (tap < axis.kernel && distance() % axis.stride != 0) ++tap;
    const int64_t taps = divide_up(axis.kernel - tap, tap_step);
    Phase phase = plain({.input = axis.output,
                         .output = divide_up(axis.input - first, axis.stride),
                         .kernel = std::max<int64_t>(taps, 1),
                         .dilation = -tap_step * axis.dilation / axis.stride,
                         .pad_begin = -distance() / axis.stride});
    phase.taps = taps;
    phase.axis.all_taps = static_cast<int>(axis.kernel);
    phase.axis.first_tap = static_cast<int>(tap);
    phase.axis.tap_step = static_cast<int>(tap_step);
    phase.axis.output = static_cast<int>(axis.input);
    phase.axis.first_output = static_cast<int>(first);
    phase.axis.output_step = static_cast<int>(axis.stride);
    phases.push_back(phase);
  }
  return phases;
}

struct Pass {
  Window window;
  int64_t taps;
};

std::vector<Pass> passes_of(const Call& call, std::vector<dfp::WindowAxis> axes, bool is_transposed) {
  axes.insert(axes.begin(), 3 - axes.size(), dfp::WindowAxis());
  const auto phases = [&](size_t axis) {
    return is_transposed ? phases_of(axes[axis]) : std::vector{plain(axes[axis])};
  };
  std::vector<Pass> passes;
  for (const Phase& z : phases(0)) {
    for (const Phase& y : phases(1)) {
      for (const Phase& x : phases(2)) {
        const int64_t rows =
            call.output().dim(0).number() * z.axis.positions.size * y.axis.positions.size * x.axis.positions.size;
        passes.push_back(
            {{x.axis, y.axis, z.axis, static_cast<int>(rows), static_cast<int>(call.input(0).dim(-1).number()),
              static_cast<int>(call.output().dim(-1).number())},
             z.taps * y.taps * x.taps});
      }
    }
  }
  return passes;
}

Launch depthwise_launch(const Pass& pass, const Launch::Argument& weights, const Target& target) {
  const Programs& programs = target.programs;
  Launch launch = programs.for_items(
      "depthwise", divide_up(pass.window.rows, kDepthwiseRun) * programs.vectors_in(pass.window.output_channels));
  return launch.input(0).add(weights).output().value(pass.window).number(pass.taps);
}

bool is_identity(const Axis& axis) {
  return axis.all_taps == 1 && axis.stride == 1 && axis.origin == 0 && axis.input == axis.positions.size;
}

Launch product_launch(const Pass& pass, const Call& call, const Launch::Argument& weights, const Target& target) {
  const int64_t groups = groups_of(*call.op);
  const Window& window = pass.window;
  const int64_t channels = window.input_channels / groups;
  const int columns = static_cast<int>(window.output_channels / groups);
  const Product product{.window = window,
                        .slices = *loop_of({{groups, {channels, columns}}}),
                        .channels = divisor_of(channels),
                        .columns = columns,
                        .depth = static_cast<int>(pass.taps * channels),
                        .is_plain = is_identity(window.x) && is_identity(window.y) && is_identity(window.z) ? 1 : 0,
                        .slice_columns = columns,
                        .weight_count = static_cast<int>(call.input(1).element_count())};
  Launch launch = target.programs.for_product(groups, window.rows, columns, target.has_half_weights());
  return launch.input(0).add(weights).output().value(product);
}

// By our own kernels, which need a filter turned back first.
bool add_passes(Sequence& sequence, const Call& call, const std::vector<dfp::WindowAxis>& axes, const StepList& steps,
                const Target& target) {
  Launch::Argument weights = target.weights_argument();
  if (target.weights != nullptr && target.weights->is_filter) {
    const ElementType element = target.has_half_weights() ? ElementType::kFloat16 : ElementType::kFloat32;
    const auto element_bytes = static_cast<int64_t>(dfp::size_of(element));
    weights = sequence.reserve(call.input(1).element_count() * element_bytes);
    sequence.add(*launch_of_copy(filter_copy(*call.op, call.input(1), element, Direction::kFromFilter), element_bytes,
                                 target.weights_argument(), weights, target.programs));
  }
  for (const Pass& pass : passes_of(call, axes, !call.op->as<dfp::Conv>())) {
    sequence.add(is_depthwise(*call.op, call.input(1)) ? depthwise_launch(pass, weights, target)
                                                       : product_launch(pass, call, weights, target));
    if (!steps.append_to(sequence.launches.back(), pass.window.output_channels)) return false;
  }
  return true;
}

bool add_convolution(Sequence& sequence, const Call& call, const std::vector<dfp::WindowAxis>& axes,
                     const StepList& steps, const Target& target) {
  if (target.weights != nullptr && target.weights->is_filter) {
    return add_by_library(sequence, call, axes, steps, target) || add_passes(sequence, call, axes, steps, target);
  }
  if (!is_pointwise(*call.op, call.input(1))) return add_passes(sequence, call, axes, steps, target);
  const dfp::Ints matrix{call.input(1).dim(-2).number(), call.input(1).dim(-1).number()};
  return add_product(sequence, call.input(0).sizes(), matrix, target.weights_argument(), steps, target);
}

}  // namespace

bool is_countable(const dfp::Window& window, const dfp::Ints& kernel, bool is_transposed) {
  if (kernel.empty() || kernel.size() > 3) return false;
  int64_t phases = 1;
  for (size_t index = 0; index < kernel.size(); ++index) {
    const dfp::WindowAxis axis = window.parameters(index, kernel[index]);
    if (std::max({axis.kernel, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end}) > kLongestReach ||
        axis.extent() > kLongestReach)
      return false;
    if (is_transposed) phases *= axis.stride;
    if (phases > kMostPhases) return false;
  }
  return true;
}

Made make_conv(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const auto* conv = call.op->as<dfp::Conv>();
  const auto* transposed = call.op->as<dfp::ConvTranspose>();
  dfp::Ints kernel = call.input(1).sizes();
  kernel.resize(kernel.size() - 2);
  if (call.input(1).element_count() == 0 ||
      !is_countable(conv != nullptr ? conv->window : transposed->window, kernel, conv == nullptr))
    return std::nullopt;
  StepList steps(call.output());
  if (call.has(2)) steps.add_bias(*call.inputs[2], 2);
  steps.add_following(calls);
  const std::vector<dfp::WindowAxis> axes =
      conv != nullptr ? conv->axes(call.operands()) : transposed->axes(call.operands());
  Sequence sequence;
  if (!add_convolution(sequence, call, axes, steps, target)) return std::nullopt;
  std::string name =
      name_of_product(fmt::format("{}{} {}", conv == nullptr ? "transposed " : "",
                                  is_depthwise(*call.op, call.input(1)) ? "depthwise" : "conv", describe_window(axes)),
                      sequence, target);
  return kernel_of(std::move(name), std::move(sequence));
}

bool add_product(Sequence& sequence, dfp::Ints left, dfp::Ints right, const Launch::Argument& weights,
                 const StepList& steps, const Target& target) {
  const int64_t depth = left.back();
  if (depth == 0) return false;
  if (left.size() == 1) left.insert(left.begin(), 1);
  if (right.size() == 1) right.push_back(1);
  const int64_t columns = right.back();
  // With one matrix of weights, the batch is only more rows.
  if (dfp::element_count(right) == depth * columns) {
    left = {dfp::element_count(left) / depth, depth};
    right = {depth, columns};
  }
  const int64_t rows = left[left.size() - 2];
  const std::optional<Loop> slices = batch_loop({left, right});
  if (!slices) return false;
  const ProductShape shape{slices->count, rows, depth, columns, slices->strides[0][0], slices->strides[0][1]};
  if (slices->rank == 1 && add_by_library(sequence, shape, dfp::element_count(left), weights, steps, target))
    return true;
  const Axis single = plain({}).axis;
  const Product product{.window = {plain({.input = rows, .output = rows}).axis, single, single, static_cast<int>(rows),
                                   static_cast<int>(depth), static_cast<int>(columns)},
                        .slices = *slices,
                        .channels = divisor_of(depth),
                        .columns = static_cast<int>(columns),
                        .depth = static_cast<int>(depth),
                        .is_plain = 1,
                        .slice_rows = static_cast<int>(rows),
                        .weight_count = static_cast<int>(dfp::element_count(right))};
  Launch launch = target.programs.for_product(slices->count, rows, columns, target.has_half_weights());
  sequence.add(launch.input(0).add(weights).output().value(product));
  return steps.append_to(sequence.launches.back(), columns);
}

Made make_matmul(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  StepList steps(call.output());
  steps.add_following(calls);
  Sequence sequence;
  if (!add_product(sequence, call.input(0).sizes(), call.input(1).sizes(), target.weights_argument(), steps, target)) {
    return std::nullopt;
  }
  std::string name = name_of_product("matmul", sequence, target);
  return kernel_of(std::move(name), std::move(sequence));
}

Made make_pool(const Call& call, const Target& target) {
  const dfp::Pool& pool = *call.op->as<dfp::Pool>();
  if (!is_countable(pool.window, pool.kernel, false) || dfp::element_count(pool.kernel) > kMostPooledTaps)
    return std::nullopt;
  const std::vector<dfp::WindowAxis> axes = pool.axes(call.operands());
  const Window window = passes_of(call, axes, false)[0].window;
  Launch launch = target.programs.for_items("pool", window.rows * target.programs.vectors_in(window.output_channels));
  launch.input(0).output().value(window).number(static_cast<int>(pool.function)).number(pool.count_padding ? 1 : 0);
  return kernel_of(fmt::format("{} pool {}", dfp::enumerator_name(pool.function), describe_window(axes)), launch);
}

}  // namespace mxflow::runtime::gpu
