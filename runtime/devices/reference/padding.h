// Padding and cropping a tensor of any element type.
#pragma once

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

Kernel make_pad(const Call& call);

}  // namespace mxflow::runtime::reference
