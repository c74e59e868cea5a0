// Making one pixel from a list of others, for pooling and resizing.
#if defined(MXFLOW_KERNELS_PIXEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_PIXEL_INL_H
#undef MXFLOW_KERNELS_PIXEL_INL_H
#else
#define MXFLOW_KERNELS_PIXEL_INL_H
#endif

#include "runtime/devices/cpu/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

inline void maximum(const float* const* sources, int64_t count, int64_t channels, float* result) {
  int64_t channel = 0;
  for (; channel + 2 * kLanes <= channels; channel += 2 * kLanes) {
    Vector first = load(sources[0] + channel);
    Vector second = load(sources[0] + channel + kLanes);
    for (int64_t i = 1; i < count; ++i) {
      first = greater_of(load(sources[i] + channel), first);
      second = greater_of(load(sources[i] + channel + kLanes), second);
    }
    store(first, result + channel);
    store(second, result + channel + kLanes);
  }
  for (; channel < channels; channel += kLanes) {
    const int64_t lanes = channels - channel;
    Vector best = load(sources[0] + channel, lanes);
    for (int64_t i = 1; i < count; ++i) best = greater_of(load(sources[i] + channel, lanes), best);
    store(best, result + channel, lanes);
  }
}

inline void blend(const float* const* sources, const float* weights, int64_t count, int64_t channels, float* result) {
  for (int64_t channel = 0; channel < channels; channel += kLanes) {
    // A last vector that overlaps the one before it is quicker than part of one.
    if (channels >= kLanes) channel = std::min(channel, channels - kLanes);
    const int64_t lanes = channels - channel;
    Vector sum = zero();
    for (int64_t i = 0; i < count; ++i) {
      if (weights[i] != 0) sum = hn::MulAdd(load(sources[i] + channel, lanes), splat(weights[i]), sum);
    }
    store(sum, result + channel, lanes);
  }
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
