// Cases for the rules in dfp-format/core/ops/sampling.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kSamplingCases(
    {
        {"grid_sample", "[1,5,6,3] [1,7,8,2]", "[1,7,8,3]"},
        {"grid_sample interpolation=nearest outside=border", "bool[3,5,4] float16[3,1]", "bool[3,4]"},
        {"grid_sample coordinates=pixels", "[?0,?,?,?1] [2,?2,9,4,2]", "[2,?2,9,4,?1]"},
        {"grid_sample", "[*] [1,2,2]", "[1,2,?]"},
        {"grid_sample", "[1,2,2] [*]", "[*]"},
        {"roi_align height=2 width=3", "[1,5,6,7] [9,4] int64[9]", "[9,2,3,7]"},
        {"roi_align", "[*] [?,?] int32[?0]", "[?0,1,1,?]"},
        {"roi_pool height=2 scale=0.5", "float16[1,5,6,7] float16[0,4] int32[0]", "float16[0,2,1,7]"},
        {"non_max_suppression", "[2,9,4] [2,3,9] {5} [] [1]", "int64[30] int64[1]"},
        {"non_max_suppression", "[2,9,4] [2,3,9] {100} []", "int64[54] int64[1]"},
        {"non_max_suppression", "[2,9,4] [2,3,9] {-1} []", "int64[0] int64[1]"},
        {"non_max_suppression", "[2,9,4] [2,3,9] int64[] []", "int64[?] int64[1]"},
        {"non_max_suppression", "[*] [1,3,?] {5} []", "int64[?] int64[1]"},
    },
    {
        {"grid_sample", "[1,2,1] int32[1,1]", "floating-point"},
        {"grid_sample", "[1,2] [1,1]", "the input needs a spatial axis"},
        {"grid_sample", "[1,2,1] [1]", "the grid must have rank 2 or more"},
        {"grid_sample", "[2,2,1] [1,4,1]", "the input has a batch of 2, but the grid one of 1"},
        {"grid_sample", "[1,2,2,1] [1,4,3]", "the grid has 3 coordinates for 2 spatial axes"},
        {"roi_align", "[1,2,2] [1,4] int64[1]", "the input must have the shape [?,?,?,?]"},
        {"roi_align", "[1,2,2,1] [1,5] int64[1]", "the boxes must have the shape [?,4], not [1,5]"},
        {"roi_align", "[1,2,2,1] [3,4] int64[1]", "the batch indices must have the shape [3], not [1]"},
        {"roi_align samples=-1", "[1,2,2,1] [1,4] int64[1]", "-1 samples along a bin are out of range"},
        {"roi_pool width=0", "[1,2,2,1] [1,4] int64[1]", "1 by 0 bins are out of range"},
        {"roi_pool", "[1,2,2,1] float64[1,4] int64[1]", "one element type"},
        {"roi_pool", "[1,2,2,1] [1,4] [1]", "indices must be int32 or int64"},
        {"non_max_suppression", "[1,9,5] [1,3,9] {5} []", "the boxes must have the shape [?,?,4]"},
        {"non_max_suppression", "[1,9,4] [1,3,8] {5} []", "the scores must have the shape [1,?,9]"},
        {"non_max_suppression", "float16[1,9,4] [1,3,9] {5} []", "the boxes must be float32"},
        {"non_max_suppression", "[1,9,4] [1,3,9] {5,5} []", "the limit must be one element"},
        {"non_max_suppression", "[1,9,4] [1,3,9] {5} [] [0]", "a threshold must be one element"},
    });

}  // namespace
}  // namespace mxflow::test
