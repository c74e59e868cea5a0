// The engines that the double of cuDNN offers.
#pragma once

#include "tests/runtime/cuda/doubles/cudnn/descriptors.h"

namespace cudnn_double {

struct Engine {
  const char* name;  // Its runs are counted under this.
  std::vector<cudnnBackendNumericalNote_t> numerics;
  std::vector<cudnnBackendBehaviorNote_t> behavior;
  int64_t workspace_bytes = 0;
  enum Use : uint8_t { kRuns, kForbidden, kHasNoPlan } use = kRuns;
};

// They follow the real library's pattern, but those that mxflow must refuse come first. So that its fallbacks run too,
// a dilated convolution has no ranked engine, and one with a stride of 3 or attention with 3 queries has none at all.
std::vector<const Engine*> engines_for(const Descriptor& graph, cudnnBackendHeurMode_t mode);

}  // namespace cudnn_double
