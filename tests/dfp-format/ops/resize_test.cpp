// Cases for the rules in dfp-format/core/ops/resize.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kResizeCases(
    {
        {"resize", "bool[2,3,5] - [3]{1,2,0.5}", "bool[2,6,2]"},
        {"resize", "[10] - [1]{0.7}", "[7]"},
        {"resize axes=[-1,0]", "[2,3,4] [0]{} [0]{} {1,3}", "[3,3,1]"},
        {"resize aspect_ratio=not_larger", "[2,4] - - {3,3}", "[2,3]"},
        {"resize aspect_ratio=not_smaller", "[2,4] - - {3,3}", "[3,6]"},
        {"resize coordinates=tf_crop_and_resize", "[4] [2]{0,0.5} - {3}", "[3]"},
        {"resize", "[?0,?1] - [2]{1,2}", "[?0,?]"},
        {"resize", "[?0,2] - - {?1,4}", "[?1,4]"},
        {"resize aspect_ratio=not_larger", "[?0,2] - - {4,4}", "[?,?]"},
        {"resize aspect_ratio=not_larger", "[] - - int64[100]", "[]"},
        {"resize axes=[1]", "[2,3] - [1]", "[2,?]"},
        {"resize", "[2,3] - [?] {4,4}", "[?,?]"},
        {"resize", "[*] - [1]{2}", "[*]"},
    },
    {
        {"resize", "[2]", "but has neither"},
        {"resize", "[2] - [1]{2} {4}", "but has both"},
        {"resize mode=linear", "bool[2] - - {4}", "numeric"},
        {"resize", "[2] - {2}", "scales must be floating-point, not int64"},
        {"resize", "[2] - [2]{1,2}", "there are 2 scales for 1 axes"},
        {"resize", "[2] - [1]{0}", "a scale of 0 is not a positive number"},
        {"resize", "[2] - [1]{nan}", "is not a positive number"},
        {"resize", "[2] - [1]{3e38}", "is too large"},
        {"resize", "[2] - - {1,2}", "there are 2 sizes for 1 axes"},
        {"resize", "[2] - - {-1}", "cannot resize [2] to [-1]"},
        {"resize", "[0] - - {1}", "cannot resize [0] to [1]"},
        {"resize axes=[0,0]", "[2] - - {1,1}", "named twice"},
        {"resize coordinates=tf_crop_and_resize", "[2] [1]{0} - {1}", "the roi must have 2 entries, not 1"},
        {"resize coordinates=tf_crop_and_resize", "[2] [2]{0,inf} - {1}", "the roi holds inf"},
    });

}  // namespace
}  // namespace mxflow::test
