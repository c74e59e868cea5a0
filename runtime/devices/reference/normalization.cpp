// Reference kernels of the normalization operators.
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

std::vector<KernelEntry> normalization_kernels() { return {}; }

}  // namespace mxflow::runtime::reference
