// The kernel that runs a pipeline's stages a few rows at a time.
//
// Each thread takes a run of the last stage's rows through all stages, with their ordinary kernels made for slabs of
// rows. Only the rows around a run's two ends are computed twice.
#pragma once

#include "runtime/devices/cpu/rows/pipeline.h"
#include "runtime/devices/cpu/rows/row_schedule.h"

namespace mxflow::runtime::cpu {

struct RowPlan {
  size_t stages;
  int64_t step;   // Rows of the last stage at a time.
  int64_t parts;  // Of one item of the batch.
};

// There is one target for each stage. Nothing if a slab has no tuned kernel.
std::optional<Kernel> make_row_kernel(const RowGraph& graph, const RowPlan& plan, std::span<const Target> targets,
                                      const StageKernels& device, int threads);

}  // namespace mxflow::runtime::cpu
