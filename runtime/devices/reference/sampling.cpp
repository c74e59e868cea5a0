// Reference kernels of the sampling operators.
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

std::vector<KernelEntry> sampling_kernels() { return {}; }

}  // namespace mxflow::runtime::reference
