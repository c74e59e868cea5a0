// Cases for the rules in dfp-format/core/ops/indexing.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kIndexingCases(
    {
        {"gather_elements axis=1", "[2,3] int32[2,5]", "[2,5]"},
        {"gather_elements axis=-2", "int8[2,3] int64[4,1]", "int8[4,1]"},
        {"gather_elements", "[*] int64[?0,3]", "[?0,3]"},
        {"gather_elements", "[2,3] int64[*]", "[?,?]"},
        {"gather_nd", "[4,5,6] int64[7,2]", "[7,6]"},
        {"gather_nd", "[4,5] int32[3,0]", "[3,4,5]"},
        {"gather_nd batch_axes=1", "[4,5,6] int64[4,1]", "[4,6]"},
        {"gather_nd batch_axes=1", "[4,5,?1] int64[?0,3,1]", "[4,3,?1]"},
        {"gather_nd", "[4,5] int64[3,?]", "[*]"},
        {"scatter_elements axis=1 update=add", "[2,3] int64[2,4] [2,4]", "[2,3]"},
        {"scatter_elements", "bool[?0,3] int64[?,3] bool[*]", "bool[?0,3]"},
        {"scatter_nd", "[4,5,6] int64[7,2] [7,6]", "[4,5,6]"},
        {"scatter_nd batch_axes=1 update=minimum", "[4,5] int64[4,3,1] [4,3]", "[4,5]"},
        {"find", "bool[2,3]", "int64[6,2] int64[1]"},
        {"find", "bool[]", "int64[1,0] int64[1]"},
        {"find", "bool[1,?0]", "int64[?0,2] int64[1]"},
        {"find", "bool[*]", "int64[?,?] int64[1]"},
        {"bit_cast to=int32", "[2,3]", "int32[2,3]"},
        {"bit_cast to=bool", "int8[*]", "bool[*]"},
        {"require", "int8[2,3] bool[4]", "int8[2,3]"},
    },
    {
        {"gather_elements", "[2] [2]", "indices must be int32 or int64"},
        {"gather_elements", "[2,3] int64[2]", "must have the rank of"},
        {"gather_elements", "[2,3] int64[2,4]", "are larger than float32[2,3] on axis 1"},
        {"gather_elements", "[] int64[]", "axis"},
        {"gather_nd", "[2] int64[]", "cannot have 0 batch axes"},
        {"gather_nd batch_axes=-1", "[*] int64[*]", "cannot have -1 batch axes"},
        {"gather_nd batch_axes=2", "[2] int64[2,2,0]", "cannot have 2 batch axes"},
        {"gather_nd batch_axes=1", "[2,3] int64[1,1]", "differ on batch axis 0"},
        {"gather_nd batch_axes=1", "[2,3] int64[2,2]", "rows of 2 indices are too long"},
        {"scatter_elements", "[2,3] int64[1,3] [1,1]", "the updates must be float32[1,3], not float32[1,1]"},
        {"scatter_elements", "[2] int64[1] int32[1]", "one element type"},
        {"scatter_nd", "[4,5] int64[2,1] [2]", "the updates must be float32[2,5]"},
        {"find", "[2]", "must be bool"},
        {"bit_cast to=float16", "[2]", "differ in width"},
        {"require", "[2] [2]", "the condition must be bool"},
    });

}  // namespace
}  // namespace mxflow::test
