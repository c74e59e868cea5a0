// Reference kernels of the ordering operators.
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

std::vector<KernelEntry> ordering_kernels() { return {}; }

}  // namespace mxflow::runtime::reference
