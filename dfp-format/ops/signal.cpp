// Rules of the signal operators.
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

std::vector<OpInfo> signal_ops() { return {}; }

}  // namespace mxflow::dfp
