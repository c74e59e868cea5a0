// Products by Winograd's inner product.
#pragma once

#include "runtime/devices/cpu/gemm/float_product.h"

namespace mxflow::runtime::cpu {

// For a target with paired weights. The product has one batch and one group, and no `places`.
std::shared_ptr<const Multiplier> make_paired_multiplier(Product product, Epilogue epilogue, const Target& target,
                                                         Kernel& kernel);

}  // namespace mxflow::runtime::cpu
