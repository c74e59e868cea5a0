// Compiles the integer kernels once for each instruction set, and lists them.
#include "runtime/devices/cpu/microkernels/integer_kernels.h"

#include "runtime/devices/cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/devices/cpu/microkernels/integer_kernels.cpp"
#include <hwy/foreach_target.h>

#include "runtime/devices/cpu/microkernels/conversion-inl.h"
#include "runtime/devices/cpu/microkernels/integer_products-inl.h"

namespace mxflow::runtime::cpu::HWY_NAMESPACE {

template <Dots kDots>
constexpr IntegerKernels kIntegerKernels{.sums_bytes_exactly = kDots != Dots::kNone || !MXFLOW_X86_VECTORS,
                                         .byte_offset = kDots == Dots::kSigned ? kSignBit : 0,
                                         .byte_gemm = integer_gemm<Packing::kBytes, kDots>,
                                         .word_gemm = integer_gemm<Packing::kWords, kDots>,
                                         .depthwise = integer_depthwise<kDots>,
                                         .start_sums = start_sums,
                                         .convert = convert,
                                         .copy_bytes = copy_bytes,
                                         .copy_to_words = copy_to_words,
                                         .maximum = maximum_of_bytes,
                                         .widen_range = widen_range};

constexpr std::array kIntegerByDots{kIntegerKernels<Dots::kNone>, kIntegerKernels<or_none(Dots::kSigned)>,
                                    kIntegerKernels<or_none(Dots::kMixed)>};

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace mxflow::runtime::cpu {

const IntegerKernels& integer_kernels_for(Isa isa) {
  return for_vectors_of(isa, HWY_STATIC_DISPATCH(kIntegerByDots), HWY_CHOOSE_AVX2(kIntegerByDots),
                        HWY_CHOOSE_AVX3(kIntegerByDots))[static_cast<size_t>(dots_of(isa))];
}

}  // namespace mxflow::runtime::cpu
#endif
