// Setting a module's chips up as MemryX's own runtime does.
#pragma once

#include "runtime/devices/mxa/driver.h"

namespace mxflow::runtime {

// Has the host start the transfers of inputs, chains the chips, and applies the clock and voltage that the SDK's
// power.conf gives.
void set_up_chips(const Driver& driver, uint8_t group, int chips, uint8_t chain_code);

}  // namespace mxflow::runtime
