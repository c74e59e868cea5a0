// The constant weights of a node, in the forms that its kernels read.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/devices/cpu/weights/packed_weights.h"
#include "runtime/devices/cpu/weights/weight_memory.h"
#include "runtime/devices/cpu/weights/winograd_outliers.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::cpu {

// Its `bytes` are the plain panels.
class NodeWeights : public Packed {
 public:
  // With a tiling, the node is a convolution that always uses it. Its plain weights then serve only the tiles with
  // outliers, and go into `seldom_read`.
  NodeWeights(const float* source, const WeightShape& shape, const std::optional<Tiling>& tiling,
              const Kernels& kernels, WeightMemory& memory, WeightMemory& seldom_read);

  struct Transformed {
    const float* panels = nullptr;  // For `tiling.transformed(shape)`.
    Sensitivity sensitivity;
  };

  const WeightShape& shape() const { return shape_; }
  const std::optional<Tiling>& fixed_tiling() const { return fixed_tiling_; }
  // As PanelLayout has them.
  const float* panels() const { return panels_; }
  // They are made when first asked for, by any thread.
  const Transformed& transformed(const Tiling& tiling) const;

 private:
  WeightShape shape_;
  const Kernels& kernels_;
  std::optional<Tiling> fixed_tiling_;
  float* panels_ = nullptr;
  mutable std::mutex mutex_;
  mutable WeightMemory later_memory_;
  mutable std::map<Tiling, Transformed> transformed_;
};

}  // namespace mxflow::runtime::cpu
