// Reference kernels of pooling.
#include "dfp-format/core/ops/pool.h"

#include <algorithm>

#include "dfp-format/base/limits.h"
#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/scratch.h"
#include "runtime/devices/reference/window_walk.h"

namespace mxflow::runtime::reference {
namespace {

constexpr int64_t kNowhere = -1;

WindowWalk window_of(const Call& call, const dfp::Pool& op) {
  return {call.input(0).dim(0).number(), op.axes(call.operands())};
}

Kernel sum_or_average_pool(const Call& call, const dfp::Pool& op) {
  const WindowWalk window = window_of(call, op);
  const Access<double> access(call.input(0).element);
  const int64_t channels = call.input(0).dim(-1).number();
  const bool count_padding = op.count_padding;
  const bool averages = op.function == dfp::PoolFunction::kAverage;

  Kernel kernel;
  const ScratchArray<double> pixel_array(kernel, channels);
  const ScratchArray<double> sum_array(kernel, channels);
  kernel.run = [=](const Buffers& buffers) {
    double* pixel = pixel_array.in(buffers);
    double* sums = sum_array.in(buffers);
    for (int64_t output = 0; output < window.output_pixels(); ++output) {
      std::fill_n(sums, channels, 0.0);
      int64_t taps = 0;
      window.for_each_tap(output, [&](int64_t /*tap*/, int64_t input) {
        access.load(buffers.inputs[0], input * channels, channels, pixel);
        dfp::count_work(channels);
        for (int64_t channel = 0; channel < channels; ++channel) sums[channel] += pixel[channel];
        ++taps;
      });
      const auto divisor = static_cast<double>(std::max<int64_t>(count_padding ? window.padded_taps(output) : taps, 1));
      for (int64_t channel = 0; averages && channel < channels; ++channel) sums[channel] /= divisor;
      access.store(buffers.outputs[0], output * channels, channels, sums);
    }
  };
  return kernel;
}

// The flat index into [batch, channels, spatial...] of one channel of an input pixel.
int64_t flat_index(const std::vector<dfp::WindowAxis>& axes, int64_t pixel, int64_t channel, int64_t channels,
                   bool column_major) {
  int64_t area = 1;
  int64_t place = 0;
  for (size_t index = axes.size(); index-- > 0;) {
    const int64_t size = axes[index].input;
    place = column_major ? place * size + pixel % size : place + pixel % size * area;
    area *= size;
    pixel /= size;
  }
  return (pixel * channels + channel) * area + place;
}

enum class MaxResult { kValues, kRowMajorIndices, kColumnMajorIndices };

template <class Value>
Kernel max_pool_in(const Call& call, const dfp::Pool& op, MaxResult result) {
  const WindowWalk window = window_of(call, op);
  const Access<Value> access(call.input(0).element);
  const auto lowest = static_cast<Value>(lowest_value(call.input(0).element));
  const int64_t channels = call.input(0).dim(-1).number();

  Kernel kernel;
  const ScratchArray<Value> pixel_array(kernel, channels);
  const ScratchArray<Value> best_array(kernel, channels);
  const ScratchArray<int64_t> where_array(kernel, channels);
  kernel.run = [=](const Buffers& buffers) {
    Value* pixel = pixel_array.in(buffers);
    Value* best = best_array.in(buffers);
    int64_t* where = where_array.in(buffers);
    for (int64_t output = 0; output < window.output_pixels(); ++output) {
      std::fill_n(best, channels, lowest);
      std::fill_n(where, channels, kNowhere);
      window.for_each_tap(output, [&](int64_t /*tap*/, int64_t input) {
        access.load(buffers.inputs[0], input * channels, channels, pixel);
        dfp::count_work(channels);
        for (int64_t channel = 0; channel < channels; ++channel) {
          if (where[channel] != kNowhere && !exceeds(pixel[channel], best[channel])) continue;
          best[channel] = pixel[channel];
          where[channel] = input;
        }
      });
      if (result == MaxResult::kValues) {
        access.store(buffers.outputs[0], output * channels, channels, best);
        continue;
      }
      const bool column_major = result == MaxResult::kColumnMajorIndices;
      for (int64_t channel = 0; channel < channels; ++channel) {
        buffers.output<int64_t>()[output * channels + channel] =
            where[channel] == kNowhere ? -1
                                       : flat_index(window.axes(), where[channel], channel, channels, column_major);
      }
    }
  };
  return kernel;
}

Kernel max_pool(const Call& call, const dfp::Pool& op, MaxResult result) {
  return visit_compute_type(call.input(0).element, [&]<class Value>(std::type_identity<Value>) {
    return max_pool_in<Value>(call, op, result);
  });
}

Kernel pool(const Call& call) {
  const auto& op = *call.op->as<dfp::Pool>();
  return op.function == dfp::PoolFunction::kMax ? max_pool(call, op, MaxResult::kValues)
                                                : sum_or_average_pool(call, op);
}

Kernel pool_indices(const Call& call) {
  const auto& op = *call.op->as<dfp::PoolIndices>();
  return max_pool(call, op.pool(), op.column_major ? MaxResult::kColumnMajorIndices : MaxResult::kRowMajorIndices);
}

}  // namespace

std::vector<KernelEntry> pool_kernels() { return {{"pool", pool}, {"pool_indices", pool_indices}}; }

}  // namespace mxflow::runtime::reference
