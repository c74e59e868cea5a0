// Cases for the rules in dfp-format/core/ops/control.cpp.
#include "tests/dfp-format/rule_cases.h"
#include "tests/support/harness.h"
#include "tests/support/notation.h"

namespace mxflow::test {
namespace {

const AddRuleCases kControlCases(
    {
        {"fail", "", ""},
    },
    {
        {"fused", "", "fused takes 1 regions, not 0"},
    });

dfp::Types types(const std::string& text) {
  dfp::Types all;
  for (const auto& fact : parse_facts(text)) all.push_back(fact->type);
  return all;
}

dfp::Types branch(const std::string& condition, const std::string& first, const std::string& second) {
  const std::vector<dfp::RegionTypes> regions{{{}, types(first)}, {{}, types(second)}};
  return parse_op("if").infer({pointers(parse_facts(condition)), regions});
}

dfp::Types loop(const std::string& operands, const std::string& arguments, const std::string& results) {
  const std::vector<dfp::RegionTypes> regions{{types(arguments), types(results)}};
  return parse_op("loop").infer({pointers(parse_facts(operands)), regions});
}

TEST(Rules, IfGivesWhatHoldsForBothBranches) {
  EXPECT_EQ(branch("bool[1]", "[?0,2,?1] int8[2]", "[?0,3,?0] int8[]"), types("[?0,?,?] int8[*]"));
  EXPECT_EQ(branch("bool[?]", "", "[2]"), types("[2]"));
  EXPECT_TRUE(fails_with("the condition must be bool", [] { branch("[]", "[1]", "[1]"); }));
  EXPECT_TRUE(fails_with("must be one element", [] { branch("bool[2]", "[1]", "[1]"); }));
  EXPECT_TRUE(fails_with("give 1 and 2 results", [] { branch("bool[]", "[1]", "[1] [1]"); }));
  EXPECT_TRUE(fails_with("float32[1] in one branch and int8[1]", [] { branch("bool[]", "[1]", "int8[1]"); }));
}

TEST(Rules, LoopGivesWhatHoldsAfterAnyNumberOfIterations) {
  const std::string operands = "int64[] bool[] [?0,1]";
  EXPECT_EQ(loop(operands, "int64[] [?0,?]", "bool[1] [?0,2] int8[?0,3] [*]"), types("[?0,?] int8[?,?,3] [*]"));
  EXPECT_TRUE(fails_with("does not fit 1 carried", [&] { loop(operands, "int64[]", "bool[] [?0,1]"); }));
  EXPECT_TRUE(fails_with("does not fit 1 carried", [&] { loop(operands, "int64[] [*]", "bool[]"); }));
  EXPECT_TRUE(fails_with("iteration as int64[]", [&] { loop(operands, "int32[] [*]", "bool[] [*]"); }));
  EXPECT_TRUE(fails_with("body's condition must be bool", [&] { loop(operands, "int64[] [*]", "[] [*]"); }));
  EXPECT_TRUE(fails_with("becomes int8[*]", [&] { loop(operands, "int64[] [*]", "bool[] int8[*]"); }));
  EXPECT_TRUE(fails_with("trip count must be int64", [] { loop("int32[] bool[]", "int64[]", "bool[]"); }));
}

}  // namespace
}  // namespace mxflow::test
