// An estimate of a product's time, for choosing among the ways to compute it.
#pragma once

#include "runtime/devices/cpu/weights/packed_weights.h"

namespace mxflow::runtime::cpu {

// A multiply-add of one vector, of which a core starts two in each cycle.
inline constexpr double kFloatStepCycles = 0.5;

// For `rows` rows by weights of that shape, where each sum is started and stored `passes` times.
inline double product_cycles(double rows, const WeightShape& weights, int64_t passes, const Kernels& kernels,
                             double step_cycles = kFloatStepCycles) {
  // Measured on Zen 3: the cycles of one such pass, and a core's share of main memory, where the weights of all but
  // small models lie.
  constexpr double kPassCycles = 2.5;
  constexpr double kFloatsPerCycle = 0.75;
  const auto floats = static_cast<double>(PanelLayout(weights, kernels).floats());
  const double vectors = floats / static_cast<double>(weights.depth * kernels.lanes);
  const double arithmetic =
      rows * vectors * (static_cast<double>(weights.depth) * step_cycles + kPassCycles * static_cast<double>(passes));
  const double fetching = floats / kFloatsPerCycle;
  // Prefetching hides most of the shorter one.
  return std::max(arithmetic, fetching) + 0.3 * std::min(arithmetic, fetching);
}

}  // namespace mxflow::runtime::cpu
