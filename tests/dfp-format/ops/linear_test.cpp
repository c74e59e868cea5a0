// Cases for the rules in dfp-format/ops/linear.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kCases(
    {
        {"conv", "[2,5,6,3] [3,2,3,4] [4]", "[2,3,5,4]"},
        {"conv strides=[2] dilations=[2] pads=[1,2] groups=2", "[1,9,4] [3,2,2]", "[1,4,2]"},
        {"conv strides=[1,2,3] padding=same_lower", "[1,4,3,4,1] [3,3,3,1,2]", "[1,4,2,2,2]"},
        {"conv pads=[1,1]", "[1,4,1] [3,1,2]", "[1,4,2]"},
        {"conv pads=[1,0,1,0]", "[?0,?1,?2,?] [3,3,3,4]", "[?0,?1,?,4]"},
        {"conv strides=[1,2] padding=same_upper", "[1,?0,?1,3] [3,3,3,?2]", "[1,?0,?,?2]"},
        {"conv", "[1,5,3] [?,3,4]", "[1,?,4]"},
        {"conv", "[*] [3,3,3,4]", "[?,?,?,4]"},
        {"conv", "[1,5,3] [*]", "[?,?,?]"},
        {"conv", "[*] [*]", "[*]"},
        {"matmul", "int32[2,3] int32[3,4]", "int32[2,4]"},
        {"matmul", "[3] [3]", "[]"},
        {"matmul", "[3] [2,3,4]", "[2,4]"},
        {"matmul", "[2,4,3] [3]", "[2,4]"},
        {"matmul", "[2,1,4,0] [3,0,1]", "[2,3,4,1]"},
        {"matmul", "[?0,?1,?] [8,?2]", "[?0,?1,?2]"},
        {"matmul", "[2,3] [*]", "[*]"},
    },
    {
        {"conv", "int8[1,1,1] int8[1,1,1]", "floating-point"},
        {"conv", "[1,1,1] float16[1,1,1]", "one element type"},
        {"conv", "[1,1,1] [1,1,1] float16[1]", "one element type"},
        {"conv groups=0", "[1,1,1] [1,1,1]", "0 groups are out of range"},
        {"conv", "[1,1] [1,1]", "the weights must have rank 3 or more"},
        {"conv", "[1,1,1] [1,1,1,1]", "a 2-D window needs an input of rank 4, not 3"},
        {"conv", "[1,1,3] [1,2,1]", "the input has 3 channels, but the weights take 2"},
        {"conv groups=2", "[1,1,3] [1,?,2]", "take an equal share in each of 2 groups"},
        {"conv groups=2", "[1,1,2] [1,1,3]", "3 output channels do not divide into 2 groups"},
        {"conv", "[1,1,1] [1,1,2] [3]", "the bias is float32[3]"},
        {"conv", "[1,1,1] [1,1,2] [1,2]", "the bias is float32[1,2]"},
        {"conv", "[1,1,1] [0,1,1]", "kernel size [0] is out of range"},
        {"conv dilations=[2] pads=[1,0]", "[1,3,1] [3,1,1]", "a window of 5 does not fit a size of 4"},
        {"matmul", "[2,3] [2,3]", "cannot multiply matrices of shapes [2,3] and [2,3]"},
        {"matmul", "[] [1]", "cannot multiply"},
        {"matmul", "[2,1,1] [3,1,1]", "do not broadcast"},
        {"matmul", "bool[1] bool[1]", "numeric"},
        {"matmul", "[1] int8[1]", "one element type"},
    });

}  // namespace
}  // namespace mxflow::test
