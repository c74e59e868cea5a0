// Which integer products are faster in floats on this CPU.
#pragma once

#include "dfp-format/core/model.h"
#include "runtime/devices/cpu/platform/isa.h"

namespace mxflow::runtime::cpu {

// The answer for each of the model's, as `use_float_products` asks for it.
std::function<bool(const dfp::Node&)> find_faster_in_floats(const dfp::Model& model, Isa isa, bool may_use_winograd);

}  // namespace mxflow::runtime::cpu
