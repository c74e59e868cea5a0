// Reference kernels of the quantization operators.
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

std::vector<KernelEntry> quantization_kernels() { return {}; }

}  // namespace mxflow::runtime::reference
