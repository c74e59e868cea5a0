// Compiles the kernels of Winograd's inner product for AVX-512, and lists them.
#include "runtime/devices/cpu/microkernels/pair_kernels.h"

#include "runtime/devices/cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/devices/cpu/microkernels/pair_kernels.cpp"
#include <hwy/foreach_target.h>

#include "runtime/devices/cpu/microkernels/vector-inl.h"

#if HWY_TARGET == HWY_AVX3
#include "runtime/devices/cpu/microkernels/balance-inl.h"
#include "runtime/devices/cpu/microkernels/pairs-inl.h"
#endif

#if HWY_ONCE
namespace mxflow::runtime::cpu {

const PairKernels* pair_kernels_for([[maybe_unused]] Isa isa) {
#if HWY_TARGETS & HWY_AVX3
  if (isa < Isa::kAvx512) return nullptr;
  static const Kernels tiled = [] {
    Kernels kernels = kernels_for(Isa::kAvx512);
    kernels.tile_rows = N_AVX3::kPairRows;
    kernels.panel_width = N_AVX3::kPairWidth;
    kernels.gemm = nullptr;
    return kernels;
  }();
  static const PairKernels all{&tiled, N_AVX3::balance_matrix, N_AVX3::pack_balanced, N_AVX3::balance_rows,
                               N_AVX3::multiply_pairs};
  return &all;
#else
  return nullptr;
#endif
}

}  // namespace mxflow::runtime::cpu
#endif
