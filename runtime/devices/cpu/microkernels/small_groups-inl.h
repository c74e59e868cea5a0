// Convolution in groups that are no wider than a vector. Each lane takes its inputs from the lanes of its own group,
// and the three taps of a line share them.
#if defined(MXFLOW_KERNELS_SMALL_GROUPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_SMALL_GROUPS_INL_H
#undef MXFLOW_KERNELS_SMALL_GROUPS_INL_H
#else
#define MXFLOW_KERNELS_SMALL_GROUPS_INL_H
#endif

#include "runtime/devices/cpu/microkernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

inline constexpr int kShortGroupRun = 7;
inline constexpr int kLongGroupRun = kTileVectors == 4 ? 2 * kShortGroupRun : kShortGroupRun;

// One vector of channels for the outputs from `first` on.
template <int kOutputs, int kStride, bool kFillsVector>
HWY_NOINLINE void small_groups_run(const SmallGroupsRow& given, int64_t first, int64_t channel) {
  constexpr int kColumns = (kOutputs - 1) * kStride + 3;
  const SmallGroupsRow row = given;  // A copy, which no store can be thought to change.
  const int64_t lanes = row.channels - channel;
  const int64_t left = first * kStride - row.pad;
  const int64_t tap_floats = row.group * kLanes;
  const hn::RebindToSigned<Tag> integers;
  const auto firsts = hn::And(hn::Iota(integers, 0), hn::Set(integers, static_cast<int32_t>(-row.group)));

  Vector sums[kOutputs];
  const Vector bias = row.bias != nullptr ? load(row.bias + channel, lanes) : zero();
#pragma GCC unroll 16
  for (Vector& sum : sums) sum = bias;

  for (int64_t index = 0; index < row.source_count; ++index) {
    // With its padding, and at distances that the compiler knows.
    alignas(64) float line[kColumns * kLanes];
    int64_t offset = left * row.channels;
#pragma GCC unroll 32
    for (int column = 0; column < kColumns; ++column, offset += row.channels) {
      conceal(offset);
      const bool is_inside = static_cast<uint64_t>(offset) < static_cast<uint64_t>(row.input_width * row.channels);
      store(is_inside ? load(row.sources[index].input + offset + channel, lanes) : zero(), line + column * kLanes);
    }
    const float* weights = row.sources[index].weights + channel * row.depth;
    for (int64_t k = 0; k < row.group; ++k, weights += kLanes) {
      const Vector taps[3] = {load(weights), load(weights + tap_floats), load(weights + 2 * tap_floats)};
#pragma GCC unroll 3
      for (int tap = 0; tap < 3; ++tap) prefetch_beyond(weights, tap * tap_floats + row.depth * kLanes);
      const auto own = hn::IndicesFromVec(Tag(), hn::Add(firsts, hn::Set(integers, static_cast<int32_t>(k))));
      const float* inputs = line + (kFillsVector ? k : 0);
      conceal(inputs);
#pragma GCC unroll 32
      for (int column = 0; column < kColumns; ++column) {
        const Vector value =
            kFillsVector ? splat(inputs[column * kLanes]) : hn::TableLookupLanes(load(inputs + column * kLanes), own);
#pragma GCC unroll 3
        for (int tap = 0; tap < 3; ++tap) {
          const int start = column - tap;
          if (start >= 0 && start % kStride == 0 && start / kStride < kOutputs) {
            accumulate(sums[start / kStride], value, taps[tap]);
          }
        }
      }
    }
  }

  const Vector low = splat(row.clamp.low);
  const Vector high = splat(row.clamp.high);
  int64_t place = first * row.channels + channel;
#pragma GCC unroll 16
  for (int output = 0; output < kOutputs; ++output, place += row.channels) {
    if (output >= row.output_width - first) break;
    conceal(place);
    store(clamp(sums[output], low, high), row.output + place, lanes);
  }
}

template <int kStride, bool kFillsVector>
void small_groups_row(const SmallGroupsRow& row) {
  for (int64_t first = 0; first < row.output_width; first += kLongGroupRun) {
    const auto run = row.output_width - first > kShortGroupRun
                         ? small_groups_run<kLongGroupRun, kStride, kFillsVector>
                         : small_groups_run<kShortGroupRun, kStride, kFillsVector>;
    for (int64_t channel = 0; channel < row.channels; channel += kLanes) run(row, first, channel);
  }
}

inline void small_groups(const SmallGroupsRow& row) {
  if (row.group == kLanes) return row.stride == 1 ? small_groups_row<1, true>(row) : small_groups_row<2, true>(row);
  row.stride == 1 ? small_groups_row<1, false>(row) : small_groups_row<2, false>(row);
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
