// Depthwise convolution, a run of neighbouring outputs at a time so that they share their loads.
#if defined(MXFLOW_KERNELS_DEPTHWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_DEPTHWISE_INL_H
#undef MXFLOW_KERNELS_DEPTHWISE_INL_H
#else
#define MXFLOW_KERNELS_DEPTHWISE_INL_H
#endif

#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

// With five weights, an input and the clamp's bounds, this many sums fit AVX2's 16 registers.
inline constexpr int kRun = 7;

// What a run must guard against. Each case includes those before it.
enum class Guard { kNothing, kRowEnds, kLastChannels };

// One vector of channels for the outputs from `first` on. A kKernel of 0 takes the window from `row` instead.
template <int kKernel, int kStride, Guard kGuard>
HWY_INLINE void depthwise_run(const DepthwiseRow& row, int64_t first, int64_t channel) {
  const int64_t pitch = row.input_pitch;
  const int64_t lanes = kGuard == Guard::kLastChannels ? row.channels - channel : kLanes;
  const int64_t left = first * row.stride - row.pad;
  const int64_t step = row.stride * pitch;
  const auto is_inside = [row_floats = static_cast<uint64_t>(row.input_width * pitch)](int64_t offset) {
    return kGuard == Guard::kNothing || static_cast<uint64_t>(offset) < row_floats;
  };

  Vector sums[kRun];
  const Vector bias = row.bias != nullptr ? load(row.bias + channel, lanes) : zero();
#pragma GCC unroll 8
  for (Vector& sum : sums) sum = bias;

  for (int64_t index = 0; index < row.source_count; ++index) {
    const float* input = row.sources[index].input + row.input_offset + channel;
    const float* weights = row.sources[index].weights + channel;
    if constexpr (kKernel == 0) {
      for (int64_t tap = 0; tap < row.kernel_width; ++tap) {
        const Vector weight = load(weights + tap * row.weight_pitch, lanes);
        int64_t offset = (left + tap * row.dilation) * pitch;
#pragma GCC unroll 8
        for (Vector& sum : sums) {
          conceal(offset);
          if (is_inside(offset)) accumulate(sum, load(input + offset, lanes), weight);
          offset += step;
        }
      }
    } else {
      Vector taps[kKernel];
#pragma GCC unroll 8
      for (Vector& tap : taps) {
        conceal(weights);
        tap = load(weights, lanes);
        if (&tap != &taps[kKernel - 1]) weights += row.weight_pitch;
      }
      int64_t offset = left * pitch;
#pragma GCC unroll 32
      for (int column = 0; column < (kRun - 1) * kStride + kKernel; ++column, offset += pitch) {
        conceal(offset);
        if (!is_inside(offset)) continue;
        const Vector value = load(input + offset, lanes);
#pragma GCC unroll 8
        for (int output = 0; output < kRun; ++output) {
          const int tap = column - output * kStride;
          if (tap >= 0 && tap < kKernel) accumulate(sums[output], value, taps[tap]);
        }
      }
    }
  }

  const Vector low = splat(row.clamp.low);
  const Vector high = splat(row.clamp.high);
  int64_t place = first * row.output_pitch + channel;
#pragma GCC unroll 8
  for (int output = 0; output < kRun; ++output, place += row.output_pitch) {
    if (kGuard != Guard::kNothing && output >= row.output_width - first) break;
    conceal(place);
    store(clamp(sums[output], low, high), row.output + place, lanes);
  }
}

template <int kKernel, int kStride, Guard kGuard>
HWY_NOINLINE void depthwise_channels(const DepthwiseRow& row, int64_t first, int64_t begin, int64_t end) {
  const DepthwiseRow copy = row;  // Stores cannot change a copy, so it need not be read again after each.
  for (int64_t channel = begin; channel < end; channel += kLanes) {
    depthwise_run<kKernel, kStride, kGuard>(copy, first, channel);
  }
}

template <int kKernel, int kStride>
void depthwise_row(const DepthwiseRow& row) {
  const int64_t whole = row.channels / kLanes * kLanes;
  const int64_t reach = (kRun - 1) * row.stride + (row.kernel_width - 1) * row.dilation;
  for (int64_t first = 0; first < row.output_width; first += kRun) {
    const int64_t left = first * row.stride - row.pad;
    if (left >= 0 && left + reach < row.input_width && first + kRun <= row.output_width) {
      depthwise_channels<kKernel, kStride, Guard::kNothing>(row, first, 0, whole);
    } else {
      depthwise_channels<kKernel, kStride, Guard::kRowEnds>(row, first, 0, whole);
    }
    if (whole < row.channels)
      depthwise_channels<kKernel, kStride, Guard::kLastChannels>(row, first, whole, row.channels);
  }
}

inline void depthwise(const DepthwiseRow& row) {
  const auto is = [&](int64_t kernel, int64_t stride) {
    return row.kernel_width == kernel && row.stride == stride && row.dilation == 1;
  };
  if (is(3, 1)) return depthwise_row<3, 1>(row);
  if (is(3, 2)) return depthwise_row<3, 2>(row);
  if (is(5, 1)) return depthwise_row<5, 1>(row);
  if (is(5, 2)) return depthwise_row<5, 2>(row);
  if (is(7, 1)) return depthwise_row<7, 1>(row);
  depthwise_row<0, 0>(row);
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
