// Products in bfloat16, of such weights and float32 activations that are first rounded to it. The sums are float32.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"

namespace mxflow::runtime::cpu {

// Whether this CPU multiplies so many rows by the target's weights faster that way.
bool gains_by_bfloat16(int64_t rows, const Target& target);

// Of `rows` rows of input 0.
Kernel make_bfloat16_product(int64_t rows, Epilogue epilogue, const Target& target);

}  // namespace mxflow::runtime::cpu
