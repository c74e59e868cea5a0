// Reference kernels of the indexing operators.
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {

std::vector<KernelEntry> indexing_kernels() { return {}; }

}  // namespace mxflow::runtime::reference
