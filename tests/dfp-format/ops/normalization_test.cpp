// Cases for the rules in dfp-format/core/ops/normalization.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kNormalizationCases(
    {
        {"layer_norm", "float16[2,3]", "float16[2,3]"},
        {"layer_norm axis=1 epsilon=0.5", "[2,3,4] [3,4] [4]", "[2,3,4]"},
        {"layer_norm rms=1", "[2,3,4] [3,1]", "[2,3,4]"},
        {"layer_norm", "[2,0] - []", "[2,0]"},
        {"layer_norm", "[?0,?1] [3] [*]", "[?0,?1]"},
        {"layer_norm axis=4", "[*] [3]", "[*]"},
    },
    {
        {"layer_norm", "int8[2]", "floating-point"},
        {"layer_norm", "[]", "axis -1 is out of range for rank 0"},
        {"layer_norm epsilon=nan", "[2]", "epsilon is NaN"},
        {"layer_norm", "[2] float16[2]", "one element type"},
        {"layer_norm", "[2,1] [3]", "the scale float32[3] does not broadcast to float32[2,1]"},
        {"layer_norm", "[2] - [1,2]", "the bias float32[1,2] does not broadcast"},
    });

}  // namespace
}  // namespace mxflow::test
