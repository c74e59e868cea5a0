// The kernel of the one control operator that has no region. The engine runs the others.
#include "dfp-format/core/ops/control.h"

#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {
namespace {

// Only a branch that is taken is planned, so there is no need to wait for the run.
Kernel refuse(const Call& call) { invalid("{}", printable(call.op->as<dfp::Fail>()->message)); }

}  // namespace

std::vector<KernelEntry> control_kernels() { return {{"fail", refuse}}; }

}  // namespace mxflow::runtime::reference
