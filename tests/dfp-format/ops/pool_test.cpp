// Cases for the rules in dfp-format/core/ops/pool.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kPoolCases(
    {
        {"pool kernel=[2,3] strides=[2,2]", "uint8[1,5,6,3]", "uint8[1,2,2,3]"},
        {"pool kernel=[2,3] strides=[2,2] ceil_mode=1", "[1,5,6,3]", "[1,3,3,3]"},
        {"pool kernel=[2] strides=[2] pads=[1,1] ceil_mode=1", "[1,3,1]", "[1,2,1]"},
        {"pool kernel=[3] strides=[2] ceil_mode=1", "[1,2,1]", "[1,1,1]"},
        {"pool kernel=[3] pads=[0,2] ceil_mode=1", "[1,2,1]", "[1,2,1]"},
        {"pool function=average kernel=[3] padding=same_upper", "[2,0,1]", "[2,0,1]"},
        {"pool kernel=[1,2]", "[?0,?1,?2,?3]", "[?0,?1,?,?3]"},
        {"pool kernel=[2]", "[*]", "[?,?,?]"},
        {"pool_indices kernel=[2] dilations=[2]", "[1,4,2]", "int64[1,2,2]"},
        {"pool_indices kernel=[2]", "[?0,?,2]", "int64[?0,?,2]"},
    },
    {
        {"pool function=sum kernel=[1]", "int32[1,1,1]", "floating-point"},
        {"pool", "[1,1]", "at least one spatial axis"},
        {"pool kernel=[1]", "bool[1,1,1]", "numeric"},
        {"pool function=average kernel=[1]", "int8[1,1,1]", "floating-point"},
        {"pool kernel=[1] strides=[1,1]", "[1,1,1]", "strides [1,1] must have 1 entries"},
        {"pool kernel=[1] strides=[0]", "[1,1,1]", "strides [0] are out of range"},
        {"pool kernel=[3] dilations=[9223372036854775807]", "[1,1,1]", "are out of range"},
        {"pool kernel=[1] pads=[0]", "[1,1,1]", "pads [0] must have 2 entries"},
        {"pool kernel=[1] pads=[-1,1]", "[1,1,1]", "pads [-1,1] are out of range"},
        {"pool kernel=[1] pads=[0,0] padding=same_upper", "[1,1,1]", "cannot be combined with automatic padding"},
        {"pool kernel=[1073741824,1073741824] padding=same_upper", "[1,1,1,1]", "is too large"},
        {"pool_indices kernel=[2]", "[1,1,1]", "does not fit"},
    });

}  // namespace
}  // namespace mxflow::test
