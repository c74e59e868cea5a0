// Cases for the rules in dfp-format/core/ops/text.cpp and pictures.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kTextCases(
    {
        {"join_text", "int64[2,3] uint8[9] {5}", "uint8[5]"},
        {"join_text", "int64[*] uint8[?] int64[1]", "uint8[?]"},
        {"order_text", "int64[2,3] uint8[9]", "int64[2,3]"},
        {"search_text", "int64[2,3] uint8[9] int64[4] uint8[7]", "int64[2,3]"},
        {"match_text pattern=a", "int64[2] uint8[9]", "bool[2]"},
        {"split_text pattern=a separates=1", "int64[2,3] uint8[9] {15}", "int64[15] int64[15] int64[1]"},
        {"change_case upper=1", "int64[2] uint8[9] {18}", "int64[2] uint8[18]"},
        {"parse_text to=uint64", "int64[2] uint8[9]", "uint64[2]"},
        {"print_text", "[2,3]", "int64[2,3] uint8[120]"},
        {"print_text", "int8[?0]", "int64[?0] uint8[?]"},
        {"hash_text seed=3", "int64[2] uint8[9]", "uint32[2]"},
        {"measure_picture", "uint8[90]", "int64[2]"},
        {"decode_picture", "uint8[90] {4,5}", "uint8[4,5,3]"},
        {"decode_picture", "uint8[90] int64[?]", "uint8[?,?,3]"},
    },
    {
        {"join_text", "int32[2] uint8[9] {5}", "the spans must be int64"},
        {"join_text", "int64[2] uint8[3,3] {5}", "the text must have the shape"},
        {"join_text", "int64[2] uint8[9] {-1}", "is negative"},
        {"join_text", "int64[2] uint8[9] {2147483648}", "at most 2147483647 bytes"},
        {"search_text", "int64[2] uint8[9] int64[2,2] uint8[7]", "the keys must have the shape"},
        {"parse_text to=int8", "int64[2] uint8[9]", "not as int8"},
        {"print_text", "[200000000]", "can become strings at once"},
        {"measure_picture", "[90]", "must be uint8"},
        {"decode_picture", "uint8[90] {4,5,3}", "not 3 sizes"},
    });

}  // namespace
}  // namespace mxflow::test
