// The two ways in which a convolution's product finds its inputs.
#pragma once

#include "runtime/devices/cpu/gemm/float_product.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {

// Sets how `product`, whose weights are given, reads input 0, which has that many channels.
void find_window_inputs(Product& product, const Volume& volume, int64_t channels, const Kernels& kernels);

}  // namespace mxflow::runtime::cpu
