// Which integer products are faster in floats on this CPU.
#pragma once

#include "runtime/devices/cpu/platform/isa.h"
#include "runtime/devices/passes/passes.h"

namespace mxflow::runtime::cpu {

// The answer for each of the model's, as `use_float_products` asks for it.
PrefersFloats find_faster_in_floats(const ir::Graph& graph, Isa isa, bool may_use_winograd);

}  // namespace mxflow::runtime::cpu
