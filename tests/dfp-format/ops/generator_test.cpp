// Cases for the rules in dfp-format/core/ops/generator.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kGeneratorCases(
    {
        {"range", "{1} {8} {3}", "int64[3]"},
        {"range", "{8} {1} {-7}", "int64[1]"},
        {"range", "{8} {1} {2}", "int64[0]"},
        {"range", "[]{0} []{1} []{0.25}", "[4]"},
        {"range", "{0} {?0} {1}", "int64[?0]"},
        {"range", "{1} {?0} {1}", "int64[?]"},
        {"random element=float16", "{2,3}", "float16[2,3]"},
        {"random", "{?0,3}", "[?0,3]"},
    },
    {
        {"range", "{0} {1} {0}", "the step is 0"},
        {"range", "{0} {1,2} {1}", "the limit must be one element"},
        {"range", "[]{0} []{inf} []{1}", "is too large"},
        {"range", "[]{0} []{nan} []{1}", "no number of steps"},
        {"random element=int8", "{1}", "must be floating-point"},
        {"random", "{-1}", "negative size"},
    });

}  // namespace
}  // namespace mxflow::test
