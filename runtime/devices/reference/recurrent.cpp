// Reference kernels of the recurrent operators.
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

std::vector<KernelEntry> recurrent_kernels() { return {}; }

}  // namespace mxflow::runtime::reference
