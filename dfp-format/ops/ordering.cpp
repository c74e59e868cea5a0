// Rules of the ordering operators.
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

std::vector<OpInfo> ordering_ops() { return {}; }

}  // namespace mxflow::dfp
