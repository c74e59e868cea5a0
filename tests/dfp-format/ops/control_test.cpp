// Cases for the rules in dfp-format/ops/control.cpp.
#include "tests/dfp-format/rule_cases.h"

namespace mxflow::test {
namespace {

const AddRuleCases kCases(
    {
        {"fail", "", ""},
    },
    {
        {"fused", "", "fused takes 1 regions, not 0"},
    });

}  // namespace
}  // namespace mxflow::test
