// What a tuned kernel is made for. A function that makes one gives nothing for a call that it declines.
#pragma once

#include <optional>
#include <span>

#include "runtime/devices/cpu/gemm/epilogue.h"
#include "runtime/devices/cpu/microkernels/amx_kernels.h"
#include "runtime/devices/cpu/microkernels/integer_kernels.h"
#include "runtime/devices/cpu/microkernels/pair_kernels.h"
#include "runtime/devices/cpu/weights/methods.h"
#include "runtime/devices/cpu/weights/narrow_weights.h"
#include "runtime/devices/cpu/weights/node_weights.h"
#include "runtime/devices/cpu/weights/packed_weights.h"
#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::cpu {

struct Target {
  const Kernels& kernels;
  const IntegerKernels& integer_kernels;
  const NarrowKernels& narrow_kernels;
  int64_t level2_bytes;  // Of one core's second-level cache.
  int threads;
  const NodeWeights* weights = nullptr;  // Operand 1, if it was packed as floats or for Winograd's method.
  std::optional<Tiling> tiling;          // Of a convolution that is to use Winograd's method.
  const NarrowMatrix* narrow = nullptr;  // Operand 1, if it was packed in fewer bits. A kernel copies this.
  const PairKernels* pairs = nullptr;    // If operand 1 was packed for these. `kernels` then has their tile.
  bool has_small_groups = false;         // Whether it is SmallGroupWeights.
  Method method = Method::kEstimated;
  FindAmx find_amx = nullptr;  // Null without such a unit.

  // Null unless it can and should run such a product.
  const AmxKernels* amx_for(int64_t rows, int64_t steps, int64_t columns) const {
    return find_amx != nullptr && suits_amx(rows, steps, columns) ? find_amx() : nullptr;
  }
  bool has_packed_weights() const {
    return weights != nullptr || narrow != nullptr || pairs != nullptr || has_small_groups;
  }
};

}  // namespace mxflow::runtime::cpu
