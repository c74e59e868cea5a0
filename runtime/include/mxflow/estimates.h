// How fast the accelerator would be with several models at work, or several modules. None of it is measured.
#pragma once

#include "mxflow/report.h"

namespace mxflow {

// One for each of `models`, which are indices into the report's, while all of them run as fast as they can on each of
// the modules. It is absent for a model that is not mapped.
//
// Models have cores of their own, and share the links. Modules are taken to share nothing, so `fps` and `chips` grow
// with their number, and the latency does not.
MXFLOW_API std::vector<std::optional<Estimate>> estimate_together(const ProgramReport& report,
                                                                  std::span<const size_t> models, int modules = 1);

}  // namespace mxflow
