// The constant weights of a node, in the forms that its kernels read.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/devices/cpu/packed_weights.h"
#include "runtime/devices/cpu/winograd_tiling.h"

namespace mxflow::runtime::cpu {

class NodeWeights {
 public:
  // With a tiling, the node is a convolution that always uses it, and only the transformed weights are kept.
  NodeWeights(const float* source, const WeightShape& shape, const std::optional<Tiling>& tiling,
              const Kernels& kernels, WeightMemory& memory);

  const std::optional<Tiling>& fixed_tiling() const { return fixed_tiling_; }
  // As PanelLayout has them. Null if the tiling is fixed.
  const float* panels() const { return panels_; }
  // The same for `tiling.transformed(shape)`. They are made when first asked for, by any thread.
  const float* transformed(const Tiling& tiling) const;

 private:
  WeightShape shape_;
  const Kernels& kernels_;
  std::optional<Tiling> fixed_tiling_;
  float* panels_ = nullptr;
  mutable std::mutex mutex_;
  mutable WeightMemory later_memory_;
  mutable std::map<Tiling, float*> transformed_;
};

}  // namespace mxflow::runtime::cpu
