// Products in integers, of narrow weights and float32 activations that are first rounded to bytes.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"

namespace mxflow::runtime::cpu {

// Whether this CPU multiplies `target.narrow` faster that way.
bool gains_by_rounding(const Target& target);

// Of `rows` rows of input 0.
Kernel make_rounded_product(int64_t rows, Epilogue epilogue, const Target& target);

}  // namespace mxflow::runtime::cpu
