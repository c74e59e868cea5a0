// Cases for the rules in dfp-format/core/ops/shape.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kShapeCases(
    {
        {"shape", "[2,3,4]", "int64[3]"},
        {"shape start=-2 end=99", "[?0,?,4]", "int64[2]"},
        {"shape start=2 end=1", "[2,3,4]", "int64[0]"},
        {"shape", "[*]", "int64[?]"},
        {"reshape", "[2,3,4] {0,-1}", "[2,12]"},
        {"reshape", "[2,2] {2,2,1}", "[2,2,1]"},
        {"reshape", "[2,0] {0,2,-1}", "[2,2,0]"},
        {"reshape", "[1,1] {}", "[]"},
        {"reshape allow_zero=1", "[0,3] {3,0}", "[3,0]"},
        {"reshape allow_zero=1", "[0,4,3] {-1,0}", "[12,0]"},
        {"reshape", "[0,4,3] {0,-1}", "[0,12]"},
        {"reshape", "[0,0,3] {0,-1}", "[0,0]"},
        {"reshape allow_zero=1", "[?0,3] {0,-1}", "[0,?]"},
        {"reshape", "[?0,3,4] {0,-1}", "[?0,12]"},
        {"reshape", "[?0,3,4] {-1,12}", "[?0,12]"},
        {"reshape", "[?0,3,4] {-1,6}", "[?,6]"},
        {"reshape", "[?0,?1,12] {?0,?1,3,-1}", "[?0,?1,3,4]"},
        {"reshape", "[?0,?1] {?1,?0}", "[?,?]"},
        {"reshape allow_zero=1", "[?0,?1] {?1,?0}", "[?1,?0]"},
        {"reshape", "[2,3] int64[3]", "[?,?,?]"},
        {"reshape", "[2,3] int64[?]", "[*]"},
        {"reshape", "[*] {0,2,-1}", "[?,2,?]"},
        {"flatten axis=-1", "[2,3,4]", "[6,4]"},
        {"flatten axis=2", "[2,3]", "[6,1]"},
        {"flatten axis=0", "[]", "[1,1]"},
        {"flatten axis=2", "[?0,1,?1,2]", "[?0,?]"},
        {"flatten", "[*]", "[?,?]"},
        {"unsqueeze", "[2,3] {-1,0}", "[1,2,3,1]"},
        {"unsqueeze", "[?0] int64[]{0}", "[1,?0]"},
        {"unsqueeze", "[2] int64[2]", "[?,?,?]"},
        {"unsqueeze", "[*] {0}", "[*]"},
        {"squeeze", "[1,2,1,3] {-2,0}", "[2,3]"},
        {"squeeze", "[1,2,1,3]", "[2,3]"},
        {"squeeze", "[1,?0]", "[*]"},
        {"squeeze", "[?0,?1] {0}", "[?1]"},
        {"squeeze", "[1,2,1] int64[2]", "[?]"},
    },
    {
        {"reshape", "[2,3] {4}", "cannot reshape float32[2,3] to [4]"},
        {"reshape", "[2,3] {4,-1}", "cannot reshape"},
        {"reshape", "[2,3] {-1,-1}", "cannot reshape"},
        {"reshape", "[2,3] {-2,-3}", "cannot reshape"},
        {"reshape", "[6] {6,0}", "cannot reshape"},
        {"reshape allow_zero=1", "[2,3] {0,-1}", "cannot reshape"},
        {"reshape", "[0] {4294967296,4294967296}", "is too large"},
        {"reshape", "[1] {1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1}", "rank 17 is above the limit of 16"},
        {"flatten axis=3", "[2,3]", "axis 3 is out of range"},
        {"unsqueeze", "[2] {0,-3}", "axis 0 is named twice"},
        {"unsqueeze", "[2] {2}", "axis 2 is out of range for rank 2"},
        {"unsqueeze", "[2] int64[16]", "rank 17 is above the limit"},
        {"squeeze", "[2,1] {0}", "cannot remove axis 0 of float32[2,1]"},
        {"squeeze", "[1] {0,0}", "cannot remove 2 axes"},
    });

}  // namespace
}  // namespace mxflow::test
