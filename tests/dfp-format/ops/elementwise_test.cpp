// Cases for the rules in dfp-format/core/ops/elementwise.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kElementwiseCases(
    {
        {"unary function=exp", "float16[2,3]", "float16[2,3]"},
        {"unary", "[?0,?]", "[?0,?]"},
        {"unary", "[*]", "[*]"},
        {"binary", "int8[2,1,3] int8[4,1]", "int8[2,4,3]"},
        {"binary", "[2,3] [2,3]", "[2,3]"},
        {"binary", "[] [0]", "[0]"},
        {"binary", "[?0,?0,?0,?0,?,1] [?0,?1,1,5,?,?1]", "[?0,?,?0,5,?,?1]"},
        {"binary", "[*] [2]", "[*]"},
        {"cast to=bool", "[2,0]", "bool[2,0]"},
        {"cast to=int8", "[?0]", "int8[?0]"},
        {"cast", "int8[*]", "[*]"},
        {"binary function=xor", "bool[2,1] bool[3]", "bool[2,3]"},
        {"binary function=shift_left", "uint8[2] uint8[]", "uint8[2]"},
        {"compare function=less", "[2,1] [3]", "bool[2,3]"},
        {"compare", "bool[*] bool[3]", "bool[*]"},
        {"select", "bool[2,1,1] int8[3,1] int8[4]", "int8[2,3,4]"},
        {"select", "bool[?0] [] [?0]", "[?0]"},
    },
    {
        {"unary", "[1] [1]", "unary takes at most 1 operands, not 2"},
        {"binary", "[1]", "binary lacks its operand 1"},
        {"unary", "int32[1]", "needs a floating-point operand, not int32[1]"},
        {"unary alpha=nan", "[1]", "a parameter of clamp is NaN"},
        {"binary", "[1] float64[1]", "one element type, not float32 and float64"},
        {"binary", "bool[1] bool[1]", "needs a numeric operand"},
        {"binary", "[?0,2] [0]", "shapes [?0,2] and [0] do not broadcast"},
        {"binary", "[8388608,1] [8388608]", "is too large"},
        {"binary function=and", "[1] [1]", "needs integers or bools, not float32"},
        {"binary function=shift_right", "int8[1] int8[1]", "needs unsigned integers, not int8"},
        {"compare", "[1] int8[1]", "one element type"},
        {"select", "[1] [1] [1]", "the condition must be bool, not float32"},
        {"select", "bool[2] [3] [1]", "do not broadcast"},
    });

}  // namespace
}  // namespace mxflow::test
