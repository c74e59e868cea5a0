// Rules of the quantization operators.
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

std::vector<OpInfo> quantization_ops() { return {}; }

}  // namespace mxflow::dfp
