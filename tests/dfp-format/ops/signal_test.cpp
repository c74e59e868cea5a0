// Cases for the rules in dfp-format/core/ops/signal.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kSignalCases(
    {
        {"dft", "[3,5,1] {1}", "[3,5,2]"},
        {"dft inverse=1", "float16[3,5,2] {-3} int32[]{7}", "float16[7,5,2]"},
        {"dft one_sided=1", "[0,7,1] {-2}", "[0,4,2]"},
        {"dft one_sided=1", "[0,1] {0} {6}", "[4,2]"},
        {"dft inverse=1 one_sided=1", "[4,2] {0}", "[6,1]"},
        {"dft inverse=1 one_sided=1", "[4,2] {0} {7}", "[7,1]"},
        {"dft", "[?0,?1,?] {1}", "[?0,?1,2]"},
        {"dft", "[?0,5,2] {1} {?2}", "[?0,?2,2]"},
        {"dft one_sided=1", "[?0,?1,1] {1}", "[?0,?,2]"},
        {"dft", "[3,5,1] int64[]", "[?,?,2]"},
        {"dft", "[*] {1}", "[*]"},
    },
    {
        {"dft", "int32[4,1] {0}", "floating-point"},
        {"dft", "[2] {0}", "rank 2 or more"},
        {"dft", "[4,3] {0}", "whose last size is 1 or 2"},
        {"dft", "[4,2] {-1}", "holds the real and imaginary parts"},
        {"dft", "[4,2] {2}", "axis 2"},
        {"dft", "[4,4,2] {0,1}", "the axis"},
        {"dft", "[4,2] {0} [1]", "the length"},
        {"dft", "[4,2] {0} {0}", "length of 0 is out of range"},
        {"dft", "[0,2] {0}", "length of 0 is out of range"},
        {"dft inverse=1 one_sided=1", "[1,2] {0}", "length of 0 is out of range"},
    });

}  // namespace
}  // namespace mxflow::test
