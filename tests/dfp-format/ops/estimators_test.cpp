// Cases for the rules in dfp-format/core/ops/estimators.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kEstimatorCases(
    {
        {"forest targets=3", "[5,4] int32[2] int32[7,6] [7] int32[10] int32[9] [9]", "[5,3]"},
        {"forest vote=minimum", "float64[*] int32[2] int32[7,6] float64[7] int32[10] int32[9] float64[9]",
         "float64[?,1]"},
        {"couple_pairs", "[5,3,3]", "[5,3]"},
        {"couple_pairs", "[?0,?,3]", "[?0,3]"},
    },
    {
        {"forest", "int32[5,4] int32[2] int32[7,6] [7] int32[10] int32[9] [9]", "float32 or float64"},
        {"forest", "[5,4] int32[2] int32[7,5] [7] int32[10] int32[9] [9]", "must have the shape [?,6]"},
        {"forest", "[5,4] int32[2] int32[7,6] [7] int32[10] int32[9] [8]", "the weights must have the shape [9]"},
        {"forest targets=0", "[5,4] int32[2] int32[7,6] [7] int32[10] int32[9] [9]", "0 targets"},
        {"couple_pairs", "[5,3,4]", "must have the shape"},
    });

}  // namespace
}  // namespace mxflow::test
