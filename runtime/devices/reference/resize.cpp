// The reference kernel of resampling.
#include "dfp-format/core/ops/resize.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dfp-format/base/limits.h"
#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/copies.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/resize_taps.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

Kernel resize_by_copying(const Call& call, const dfp::Resize& op, const std::vector<dfp::ResizeAxis>& axes) {
  std::vector<dfp::Ints> sources;
  for (const dfp::ResizeAxis& axis : axes) {
    ResizeTaps taps = resize_taps(op, axis);
    for (size_t position = 0; position < taps.outside.size(); ++position) {
      if (taps.outside[position]) taps.indices[position] = IndexedCopy::kOutside;
    }
    sources.push_back(std::move(taps.indices));
  }
  const double value = op.extrapolation_value;
  const dfp::TensorPtr fill = dfp::share(dfp::tensor_from_doubles(call.output().element, {}, {&value, 1}));
  return {[copy = IndexedCopy(call.input(0), std::move(sources)), fill](const Buffers& buffers) {
    copy(buffers.inputs[0], fill->bytes().data(), buffers.outputs[0]);
  }};
}

// A tensor seen as [outer, one axis, inner].
struct Lines {
  Lines(const dfp::Ints& sizes, size_t axis)
      : outer(dfp::element_count(std::span(sizes).first(axis))),
        size(sizes[axis]),
        inner(dfp::element_count(std::span(sizes).subspan(axis + 1))) {}

  int64_t outer;
  int64_t size;
  int64_t inner;
};

// The resampling of one axis.
struct Pass {
  ResizeTaps taps;
  Lines input;   // Before this pass.
  Lines result;  // After all passes.

  void resample(const double* source, double* destination) const {
    for (int64_t line = 0; line < input.outer; ++line, source += input.size * input.inner) {
      for (int64_t position = 0; position < result.size; ++position, destination += input.inner) {
        dfp::count_work(taps.count * input.inner);
        std::fill_n(destination, input.inner, 0.0);
        const float* weights = &taps.weights[position * taps.count];
        // Rounded to float, the weights miss a sum of 1 by enough to show in large integers.
        const double total = std::accumulate(weights, weights + taps.count, 0.0);
        for (int64_t tap = 0; tap < taps.count; ++tap) {
          if (weights[tap] == 0) continue;  // Or an infinity there would make a NaN.
          const double weight = weights[tap] / total;
          const double* values = source + taps.indices[position * taps.count + tap] * input.inner;
          for (int64_t i = 0; i < input.inner; ++i) destination[i] += weight * values[i];
        }
      }
    }
  }

  void extrapolate(double value, double* values) const {
    for (int64_t position = 0; position < std::ssize(taps.outside); ++position) {
      for (int64_t line = 0; line < result.outer && taps.outside[position]; ++line) {
        std::fill_n(values + (line * result.size + position) * result.inner, result.inner, value);
      }
    }
  }
};

// Axes that shrink go first, so that no tensor on the way is larger than both the input and the result.
std::vector<Pass> plan_passes(const Call& call, const dfp::Resize& op, const std::vector<dfp::ResizeAxis>& axes) {
  std::vector<Pass> passes;
  dfp::Ints sizes = call.input(0).sizes();
  for (const bool grows : {false, true}) {
    for (size_t index = 0; index < axes.size(); ++index) {
      const dfp::ResizeAxis& axis = axes[index];
      if (is_unchanged(axis) || (axis.output > axis.input) != grows) continue;
      passes.push_back({resize_taps(op, axis), Lines(sizes, index), Lines(call.output().sizes(), index)});
      sizes[index] = axis.output;
    }
  }
  return passes;
}

// Integers round to the nearest, ties to even, and saturate.
Kernel resize_by_filtering(const Call& call, const dfp::Resize& op, const std::vector<dfp::ResizeAxis>& axes) {
  const Access<double> access(call.output().element);
  const bool rounds = dfp::is_integer(call.output().element);
  const int64_t input_count = call.input(0).element_count();
  const int64_t output_count = call.output().element_count();
  const double extrapolation_value = op.extrapolation_value;

  Kernel kernel;
  const ScratchArray<double> first(kernel, std::max(input_count, output_count));
  const ScratchArray<double> second(kernel, std::max(input_count, output_count));
  kernel.run = [=, passes = plan_passes(call, op, axes)](const Buffers& buffers) {
    double* values = first.in(buffers);
    double* spare = second.in(buffers);
    access.load(buffers.inputs[0], 0, input_count, values);
    for (const Pass& pass : passes) {
      pass.resample(values, spare);
      std::swap(values, spare);
    }
    for (const Pass& pass : passes) pass.extrapolate(extrapolation_value, values);
    for (int64_t i = 0; rounds && i < output_count; ++i) values[i] = std::nearbyint(values[i]);
    access.store(buffers.outputs[0], 0, output_count, values);
  };
  return kernel;
}

Kernel resize(const Call& call) {
  const auto& op = *call.op->as<dfp::Resize>();
  const std::vector<dfp::ResizeAxis> axes = op.geometry(call.operands());
  const bool copies = op.mode == dfp::ResizeMode::kNearest || std::all_of(axes.begin(), axes.end(), is_unchanged);
  return copies ? resize_by_copying(call, op, axes) : resize_by_filtering(call, op, axes);
}

}  // namespace

std::vector<KernelEntry> resize_kernels() { return {{"resize", resize}}; }

}  // namespace mxflow::runtime::reference
