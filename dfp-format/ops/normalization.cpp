// Rules of the normalization operators.
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

std::vector<OpInfo> normalization_ops() { return {}; }

}  // namespace mxflow::dfp
