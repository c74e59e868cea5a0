// Cases for the rules in dfp-format/core/ops/ordering.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kOrderingCases(
    {
        {"top_indices", "[2,5] {3}", "int64[2,3]"},
        {"top_indices axis=0 least=1", "int8[4,2] int32[]{0}", "int64[0,2]"},
        {"top_indices axis=-2", "[?0,?1] {?2}", "int64[?2,?1]"},
        {"top_indices", "[2,5] int64[?]", "int64[2,?]"},
        {"top_indices", "[*] {1}", "int64[*]"},
        {"unique axis=-1 sorted=1", "[2,3]", "int64[3] int64[3] int64[3] int64[1]"},
        {"unique", "bool[?0]", "int64[?0] int64[?0] int64[?0] int64[1]"},
        {"unique", "[*]", "int64[?] int64[?] int64[?] int64[1]"},
        {"search", "int64[2,3] int64[4]", "int64[2,3]"},
        {"cumulate product=1 exclusive=1 reverse=1", "int32[2,3] {1}", "int32[2,3]"},
        {"cumulate", "[?0,3] int32[]", "[?0,3]"},
    },
    {
        {"top_indices", "[2,5] {6}", "cannot pick 6 of the 5 elements"},
        {"top_indices", "[*] {-1}", "must not be negative"},
        {"top_indices", "[5] {1,2}", "k must be one element"},
        {"top_indices", "[5] int64[0]{}", "k must be one element"},
        {"top_indices", "bool[5] {1}", "needs a numeric operand"},
        {"top_indices", "[] {1}", "out of range"},
        {"unique axis=1", "[5]", "out of range"},
        {"cumulate", "[5] {1}", "out of range"},
        {"cumulate", "[5] []{0}", "the axis must be integers"},
    });

}  // namespace
}  // namespace mxflow::test
