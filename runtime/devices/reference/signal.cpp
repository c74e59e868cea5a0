// Reference kernels of the signal operators.
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

std::vector<KernelEntry> signal_kernels() { return {}; }

}  // namespace mxflow::runtime::reference
