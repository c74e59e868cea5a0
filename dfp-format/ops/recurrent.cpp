// Rules of the recurrent operators.
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

std::vector<OpInfo> recurrent_ops() { return {}; }

}  // namespace mxflow::dfp
