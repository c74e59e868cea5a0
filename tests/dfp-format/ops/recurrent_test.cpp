// Cases for the rules in dfp-format/core/ops/recurrent.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kRecurrentCases(
    {
        {"recurrence", "[5,2,3] [3,3]", "[5,2,3] [2,3]"},
        {"recurrence reverse=1 clip=2.0 candidate=elu candidate_alpha=1.0", "[0,2,3] [3,3] int32[2] [2,3]",
         "[0,2,3] [2,3]"},
        {"recurrence cell=gru", "float16[5,2,9] float16[3,9]", "float16[5,2,3] float16[2,3]"},
        {"recurrence cell=gru_reset_after", "[5,2,9] [3,9] - - - - [3]", "[5,2,3] [2,3]"},
        {"recurrence cell=lstm", "[5,2,12] [3,12] int32[2] [2,3] [2,3] [9]", "[5,2,3] [2,3] [2,3]"},
        {"recurrence cell=lstm_coupled", "[?0,?1,?] [3,12]", "[?0,?1,3] [?1,3] [?1,3]"},
        {"recurrence", "[*] [*] int32[2] [?,3]", "[?,2,3] [2,3]"},
        {"linear_attention", "[1,5,2,3,4] [1,5,2,4] [1,5,2,6]", "[1,5,2,3,6] [1,2,4,6]"},
        {"linear_attention", "[1,5,2,3,4] [1,5,2,4] [1,5,2,6] [1,2,4,6] [1,5,2,4] [1,5,2]", "[1,5,2,3,6] [1,2,4,6]"},
        {"linear_attention", "[7,0,2,3,4] [7,0,2,4] [7,0,2,6] - [7,0,2,1]", "[7,0,2,3,6] [7,2,4,6]"},
        {"linear_attention", "[*] [?0,?1,2,4] [*]", "[?0,?1,2,?,?] [?0,2,4,?]"},
    },
    {
        {"recurrence", "int32[1,1,1] int32[1,1]", "floating-point"},
        {"recurrence", "[1,1,1] [1,1] - float16[1,1]", "one element type"},
        {"recurrence", "[1,1,1] [1,1] int64[1]", "the sequence lengths"},
        {"recurrence cell=gru", "[1,1,3] [1,3] - - [1,1]", "a gru cell has no memory"},
        {"recurrence cell=gru", "[1,1,3] [1,3] - - - - [1]", "a gru cell has no bias"},
        {"recurrence clip=0.0", "[1,1,1] [1,1]", "clip must be positive"},
        {"recurrence gate_beta=nan", "[1,1,1] [1,1]", "a parameter of sigmoid is NaN"},
        {"recurrence cell=lstm", "[1,1,6] [2,6]", "does not fit 4 gates"},
        {"recurrence", "[1,1,3] [2,2]", "the projected input must have the shape [?,?,2]"},
        {"recurrence", "[1,2] [2,2]", "the projected input must have the shape [?,?,2]"},
        {"recurrence", "[1,3,2] [2,2] int32[1]", "the sequence lengths must have the shape [3]"},
        {"recurrence", "[1,3,2] [2,2] - [1,2]", "the initial state must have the shape [3,2]"},
        {"recurrence cell=lstm", "[1,3,8] [2,8] - - [3,1]", "the initial memory must have the shape [3,2]"},
        {"recurrence cell=lstm", "[1,3,8] [2,8] - - - [8]", "the peepholes must have the shape [6]"},
        {"recurrence cell=gru_reset_after", "[1,3,6] [2,6] - - - - [6]", "the bias must have the shape [2]"},
        {"linear_attention", "[1,1,1,1,1] [1,1,1,1] float16[1,1,1,1]", "one element type"},
        {"linear_attention", "[1,5,2,3,4] [1,5,2,3] [1,5,2,6]", "the keys must have the shape [1,5,2,4]"},
        {"linear_attention", "[1,5,2,3,4] [1,5,2,4] [1,1,2,6]", "the values must have the shape [1,5,2,?]"},
        {"linear_attention", "[1,5,2,3,4] [1,5,2,4] [1,5,2,6] [1,2,6,4]", "the state must have the shape [1,2,4,6]"},
        {"linear_attention", "[1,5,2,3,4] [1,5,2,4] [1,5,2,6] - [1,5,2,2]", "needs 1 or 4"},
        {"linear_attention", "[1,5,2,3,4] [1,5,2,4] [1,5,2,6] - - [1,5,1]",
         "the update rate must have the shape [1,5,2]"},
    });

}  // namespace
}  // namespace mxflow::test
