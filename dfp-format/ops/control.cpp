// Rules of the operators that hold regions.
#include "dfp-format/ops/control.h"

#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

Types Fused::infer(const Operands& operands) const { return operands.regions()[0]; }

std::vector<OpInfo> control_ops() { return {describe<Fused>()}; }

}  // namespace mxflow::dfp
