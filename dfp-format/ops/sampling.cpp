// Rules of the sampling operators.
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

std::vector<OpInfo> sampling_ops() { return {}; }

}  // namespace mxflow::dfp
