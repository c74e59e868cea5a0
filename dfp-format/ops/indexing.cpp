// Rules of the indexing operators.
#include "dfp-format/ops/families.h"

namespace mxflow::dfp {

std::vector<OpInfo> indexing_ops() { return {}; }

}  // namespace mxflow::dfp
