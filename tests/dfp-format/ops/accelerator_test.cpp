// Cases for the rules in dfp-format/core/ops/accelerator.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kAcceleratorCases(
    {
        {"offload shapes=[2,1,10]", "[1,8,8,3]", "[1,10]"},
        {"offload partition=3 shapes=[1,4,0,3,1,2,5]", "[2] [3,4]", "[4] [] [1,2,5]"},
        {"round_groups", "[2,3,9]", "[2,3,9]"},
        {"round_groups", "[?0,8]", "[?0,8]"},
        {"round_groups", "[]", "[]"},
    },
    {
        {"offload partition=-1 shapes=[0]", "[2]", "there is no partition -1"},
        {"offload shapes=[3,1,10]", "[2]", "list of shapes is cut off"},
        {"offload", "[2]", "it has no results"},
        {"offload shapes=[0]", "int32[2]", "float32"},
        {"round_groups", "float16[8]", "float32"},
    });

}  // namespace
}  // namespace mxflow::test
