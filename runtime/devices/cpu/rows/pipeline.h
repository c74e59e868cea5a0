// Running several layers a few rows at a time, so that what passes between them stays in cache.
#pragma once

#include <functional>

#include "runtime/devices/cpu/gemm/target.h"
#include "runtime/devices/cpu/rows/row_stage.h"

namespace mxflow::runtime::cpu {

// Nothing unless a stage works row by row, on tensors that are not small beside the second-level cache.
std::optional<RowStage> row_stage_of(const Stage& stage, int64_t level2_bytes);

// What a pipeline needs to know of the device.
struct StageKernels {
  // For the whole of a stage's first call.
  std::function<Target(const Call&)> target_for;
  std::function<std::optional<Kernel>(std::span<const Call>, const Target&)> make;
};

// Nothing if no run of stages gains by it.
std::optional<Pipeline> make_pipeline(std::span<const Stage> stages, const StageKernels& kernels, int threads);

}  // namespace mxflow::runtime::cpu
