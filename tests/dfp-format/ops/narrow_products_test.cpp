// Cases for the rules in dfp-format/core/ops/narrow_products.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kNarrowProductsCases(
    {
        {"integer_conv", "uint8[1,5,3] int8[2,3,4]", "int32[1,4,4]"},
        {"integer_conv", "int8[2,4,4,2] uint8[1,1,2,3] int8[] uint8[3] int32[3]", "int32[2,4,4,3]"},
        {"integer_conv groups=2", "uint8[?0,5,2] int8[1,1,2] uint8[1] int8[]", "int32[?0,5,2]"},
        {"integer_matmul", "uint8[2,3] int8[3,4]", "int32[2,4]"},
        {"integer_matmul", "int8[2,1,3] int8[3,2] int8[] int8[2] int32[2]", "int32[2,1,2]"},
        {"packed_matmul block_size=2", "[?0,3] uint8[1,3,16] [2,5]", "[?0,5]"},
        {"packed_matmul block_size=2", "[2,3] uint8[1,3,16] [2,5]", "[2,5]"},
        {"packed_matmul bits=2", "[2,3] uint8[1,3,8] float16[1,5] [1,5]", "[2,5]"},
        {"packed_gather", "int64[?0,2] uint8[1,3,16] [1,5]", "[?0,2,3]"},
        {"packed_gather", "int64[2] uint8[1,3,16] [1,5]", "[2,3]"},
        {"packed_gather bits=8", "int32[2,4] uint8[1,3,32] [1,5]", "[2,4,3]"},
        {"gather_columns", "int32[] [3,5]", "[3]"},
        {"packed_matmul", "[4] uint8[2,4,16] [1,33] uint8[1,33]", "[33]"},
    },
    {
        {"integer_conv", "[1,5,3] int8[2,3,4]", "needs int8 or uint8 inputs"},
        {"integer_conv", "uint8[1,5,3] int8[2,3,4] int8[]", "a zero point must be uint8"},
        {"integer_matmul", "uint8[2,3] int8[3,4] uint8[2]", "the input's zero point"},
        {"integer_matmul", "uint8[2,3] int8[3,4] uint8[] int8[3]", "the weights' zero point is int8[3]"},
        {"integer_matmul", "uint8[2,3] int8[3,4] uint8[] int8[] [4]", "the bias must be int32"},
        {"integer_matmul", "uint8[2,3] int8[2,3,4]", "the weights must be a matrix"},
        {"packed_matmul bits=3", "[2,3] uint8[1,3,12] [1,5]", "2, 4 or 8 bits, not 3"},
        {"packed_matmul bits=8", "[2,3] uint8[1,3,16] [1,5]", "the weights must be uint8[1,3,32]"},
        {"packed_matmul codebook=nf4", "[2,3] uint8[1,3,16] [1,5] uint8[1,5]", "without zero points"},
        {"packed_gather", "[2] uint8[1,3,16] [1,5]", "int"},
        {"gather_columns", "int64[2] [3]", "needs a float32 matrix"},
        {"packed_matmul block_size=0", "[2,3] uint8[1,3,16] [1,5]", "a block size of 0"},
        {"packed_matmul", "[2,3] uint8[1,3,8] [1,5]", "the weights must be uint8[1,3,16]"},
        {"packed_matmul", "[2,3] uint8[1,3,16] [2,5]", "the scales must be float32[1,5]"},
        {"packed_matmul", "[2,3] uint8[1,3,16] [1,5] uint8[5]", "the zero points must be uint8[1,5]"},
    });

}  // namespace
}  // namespace mxflow::test
