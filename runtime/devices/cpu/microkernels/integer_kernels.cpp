// Compiles the integer kernels once for each instruction set, and lists them.
#include "runtime/devices/cpu/microkernels/integer_kernels.h"

#include "runtime/devices/cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/devices/cpu/microkernels/integer_kernels.cpp"
#include <hwy/foreach_target.h>

#include "runtime/devices/cpu/microkernels/conversion-inl.h"
#include "runtime/devices/cpu/microkernels/integer_products-inl.h"

namespace mxflow::runtime::cpu::HWY_NAMESPACE {

template <bool kVnni>
constexpr IntegerKernels kIntegerKernels{.sums_bytes_exactly = kVnni || !MXFLOW_X86_VECTORS,
                                         .byte_gemm = integer_gemm<Packing::kBytes, kVnni>,
                                         .word_gemm = integer_gemm<Packing::kWords, kVnni>,
                                         .depthwise = integer_depthwise<kVnni>,
                                         .start_sums = start_sums,
                                         .convert = convert,
                                         .copy_bytes = copy_bytes,
                                         .copy_to_words = copy_to_words,
                                         .maximum = maximum_of_bytes,
                                         .unpack = unpack};

constexpr std::array kWithoutAndWithVnni{kIntegerKernels<false>, kIntegerKernels<MXFLOW_X86_VECTORS>};

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace mxflow::runtime::cpu {

const IntegerKernels& integer_kernels_for(Isa isa) {
  const std::array<IntegerKernels, 2>* avx512 = HWY_CHOOSE_AVX3(kWithoutAndWithVnni);
  const std::array<IntegerKernels, 2>* avx2 = HWY_CHOOSE_AVX2(kWithoutAndWithVnni);
  if (isa >= Isa::kAvx512 && avx512 != nullptr) return (*avx512)[has_vnni(isa) ? 1 : 0];
  if (isa >= Isa::kAvx2 && avx2 != nullptr) return (*avx2)[isa == Isa::kAvx2Vnni ? 1 : 0];
  return HWY_STATIC_DISPATCH(kWithoutAndWithVnni)[0];
}

}  // namespace mxflow::runtime::cpu
#endif
