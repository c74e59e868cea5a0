// Compiles the vector kernels once for each instruction set, and lists them.
#include "runtime/devices/cpu/microkernels/kernels.h"

#include "runtime/devices/cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/devices/cpu/microkernels/kernels.cpp"
#include <hwy/foreach_target.h>

#include "runtime/devices/cpu/microkernels/cell-inl.h"
#include "runtime/devices/cpu/microkernels/depthwise-inl.h"
#include "runtime/devices/cpu/microkernels/elementwise-inl.h"
#include "runtime/devices/cpu/microkernels/gemm-inl.h"
#include "runtime/devices/cpu/microkernels/groups-inl.h"
#include "runtime/devices/cpu/microkernels/halves-inl.h"
#include "runtime/devices/cpu/microkernels/pixel-inl.h"
#include "runtime/devices/cpu/microkernels/reduction-inl.h"
#include "runtime/devices/cpu/microkernels/small_groups-inl.h"
#include "runtime/devices/cpu/microkernels/winograd-inl.h"

namespace mxflow::runtime::cpu::HWY_NAMESPACE {

extern const AttentionKernels kAttentionKernels;

constexpr Kernels kKernels{.lanes = kLanes,
                           .tile_rows = kTileRows,
                           .panel_width = kTileVectors * kLanes,
                           .gemm = gemm,
                           .dots = dots,
                           .depthwise = depthwise,
                           .small_groups = small_groups,
                           .find_winograd = find_winograd,
                           .find_unary = find_unary,
                           .find_binary = find_binary,
                           .widen = widen,
                           .find_halves = find_halves,
                           .interleave_three = interleave_three,
                           .maximum = maximum,
                           .blend = blend,
                           .reduce = reduce,
                           .softmax_columns = softmax_columns,
                           .softmax_rows = softmax_rows,
                           .normalize_rows = normalize_rows,
                           .round_groups = round_groups,
                           .lstm_cell = lstm_cell,
                           .gru_cell = gru_cell,
                           .attention = &kAttentionKernels,
                           .exercise_fma = exercise_fma};

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace mxflow::runtime::cpu {

const Kernels& kernels_for(Isa isa) {
  return for_vectors_of(isa, HWY_STATIC_DISPATCH(kKernels), HWY_CHOOSE_AVX2(kKernels), HWY_CHOOSE_AVX3(kKernels));
}

}  // namespace mxflow::runtime::cpu
#endif
