// Cases for the rules in dfp-format/core/ops/reduction.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kReductionCases(
    {
        {"reduce", "[2,3,4] {-1,0,2}", "[3]"},
        {"reduce keep_dims=1", "int32[2,3,4] {1}", "int32[2,1,4]"},
        {"reduce", "[2,3] {}", "[2,3]"},
        {"reduce all_if_empty=1", "[2,3] {}", "[]"},
        {"reduce", "[?0,?1] {0}", "[?1]"},
        {"reduce keep_dims=1", "[2,3] int64[1]", "[?,?]"},
        {"reduce", "[2,3] int64[?]", "[*]"},
        {"reduce keep_dims=1", "[*] {0}", "[*]"},
        {"softmax axis=0", "[2,3]", "[2,3]"},
        {"softmax", "[?0,?]", "[?0,?]"},
        {"softmax axis=5", "[*]", "[*]"},
        {"reduce function=maximum", "bool[2,3] {0}", "bool[3]"},
    },
    {
        {"reduce", "[2] {1}", "axis 1 is out of range for rank 1"},
        {"reduce", "bool[2] {0}", "numeric"},
        {"reduce", "[2] [1]", "axes must be integers, not float32"},
        {"reduce", "[2] int64[1,1]", "axes must be a list, not int64[1,1]"},
        {"softmax", "[]", "axis -1 is out of range for rank 0"},
        {"softmax", "int8[2]", "floating-point"},
    });

}  // namespace
}  // namespace mxflow::test
