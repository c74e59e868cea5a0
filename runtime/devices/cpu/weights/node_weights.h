// The constant weights of a node, in the forms that its kernels read.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "runtime/devices/cpu/microkernels/narrow_kernels.h"
#include "runtime/devices/cpu/weights/packed_weights.h"
#include "runtime/devices/cpu/weights/weight_memory.h"
#include "runtime/devices/cpu/weights/winograd_outliers.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::cpu {

struct NarrowWeights;

// Its `bytes` are the plain panels.
class NodeWeights : public Packed {
 public:
  // With a tiling, the node is a convolution that always uses it. Its plain weights then serve only the tiles with
  // outliers, and go into `seldom_read`.
  NodeWeights(const ir::Value& weights, const WeightShape& shape, const std::optional<Tiling>& tiling,
              const Kernels& kernels, WeightMemory& memory, WeightMemory& seldom_read);
  // For a convolution whose plain weights stay narrow. Those must outlive it.
  NodeWeights(const NarrowWeights& plain, const std::optional<Tiling>& tiling, const Kernels& kernels,
              const NarrowKernels& narrow_kernels, WeightMemory& memory);

  struct Transformed {
    const float* panels = nullptr;  // For `tiling.transformed(shape)`. Null if it is on the fly.
    Sensitivity sensitivity;
  };

  const WeightShape& shape() const { return shape_; }
  const std::optional<Tiling>& fixed_tiling() const { return fixed_tiling_; }
  // Null if the plain weights are floats.
  const NarrowMatrix* narrow() const { return narrow_; }
  // Those floats, as PanelLayout has them.
  const float* panels() const { return static_cast<const float*>(bytes); }
  // They are made when first asked for, by any thread.
  const Transformed& transformed(const Tiling& tiling) const;

 private:
  RowReader plain_rows() const;

  WeightShape shape_;
  const Kernels& kernels_;
  std::optional<Tiling> fixed_tiling_;
  const NarrowMatrix* narrow_ = nullptr;
  const CodingKernels* coding_ = nullptr;
  mutable std::mutex mutex_;
  mutable WeightMemory later_memory_;
  mutable std::map<Tiling, Transformed> transformed_;
};

}  // namespace mxflow::runtime::cpu
