// Making one pixel from a list of others, for pooling and resizing.
#if defined(MXFLOW_KERNELS_PIXEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_PIXEL_INL_H
#undef MXFLOW_KERNELS_PIXEL_INL_H
#else
#define MXFLOW_KERNELS_PIXEL_INL_H
#endif

#include "runtime/devices/cpu/microkernels/kernels.h"
#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

// A kCount of 0 takes the count from `given`.
template <int kCount>
void maximum_of(const float* const* sources, int64_t given, int64_t source_step, Block result) {
  const int64_t count = kCount != 0 ? kCount : given;
  const int64_t channels = result.columns;
  for (int64_t pixel = 0; pixel < result.rows; ++pixel) {
    const int64_t offset = pixel * source_step;
    float* target = result.data + pixel * result.row_stride;
    const auto take = [&](int64_t channel, int64_t lanes) MXFLOW_INLINE_LAMBDA {
      Vector best = load(sources[0] + offset + channel, lanes);
#pragma GCC unroll 4
      for (int64_t i = 1; i < count; ++i) best = greater_of(load(sources[i] + offset + channel, lanes), best);
      store(best, target + channel, lanes);
    };
    for (int64_t channel = 0; channel + kLanes < channels; channel += kLanes) take(channel, kLanes);
    // A last vector that overlaps the one before it is quicker than part of one.
    take(std::max<int64_t>(channels - kLanes, 0), channels);
  }
}

inline void maximum(const float* const* sources, int64_t count, int64_t source_step, const Block& result) {
  (count == 2   ? maximum_of<2>
   : count == 3 ? maximum_of<3>
   : count == 4 ? maximum_of<4>
                : maximum_of<0>)(sources, count, source_step, result);
}

inline void blend(const float* const* sources, const float* weights, int64_t count, int64_t channels, float* result) {
  int64_t channel = 0;
  for (; channel + kTogether * kLanes <= channels; channel += kTogether * kLanes) {
    Vector sums[kTogether] = {zero(), zero(), zero(), zero()};
    for (int64_t i = 0; i < count; ++i) {
      if (weights[i] == 0) continue;
#pragma GCC unroll 4
      for (int part = 0; part < kTogether; ++part) {
        accumulate(sums[part], load(sources[i] + channel + part * kLanes), splat(weights[i]));
      }
    }
#pragma GCC unroll 4
    for (int part = 0; part < kTogether; ++part) store(sums[part], result + channel + part * kLanes);
  }
  for (; channel < channels; channel += kLanes) {
    if (channels >= kLanes) channel = std::min(channel, channels - kLanes);
    const int64_t lanes = channels - channel;
    Vector sum = zero();
    for (int64_t i = 0; i < count; ++i) {
      if (weights[i] != 0) sum = hn::MulAdd(load(sources[i] + channel, lanes), splat(weights[i]), sum);
    }
    store(sum, result + channel, lanes);
  }
}

inline void interleave_three(const float* planes, int64_t plane_stride, int64_t pixels, float* result) {
  const float* second = planes + plane_stride;
  const float* third = second + plane_stride;
  int64_t i = 0;
  for (; i + kLanes <= pixels; i += kLanes) {
    hn::StoreInterleaved3(load(planes + i), load(second + i), load(third + i), Tag(), result + 3 * i);
  }
  for (; i < pixels; ++i) {
    result[3 * i] = planes[i];
    result[3 * i + 1] = second[i];
    result[3 * i + 2] = third[i];
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
