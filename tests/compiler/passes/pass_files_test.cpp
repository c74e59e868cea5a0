// Runs each pass on the graphs in the file of its name, and checks both the text and the numbers that come out.
#include "tests/support/pass_files.h"
#include "compiler/passes/passes.h"

namespace mxflow::passes {
namespace {

class PassFile : public ::testing::TestWithParam<std::string> {};

TEST_P(PassFile, RewritesAsCheckedAndKeepsTheNumbers) {
  test::check_pass_file(PASS_FILES "/" + GetParam() + ".mxir", find_pass(GetParam()).run);
}

std::vector<std::string> names() {
  std::vector<std::string> all;
  for (const Pass& pass : all_passes()) all.emplace_back(pass.name);
  return all;
}

INSTANTIATE_TEST_SUITE_P(Passes, PassFile, ::testing::ValuesIn(names()), [](const auto& test) { return test.param; });

TEST(Passes, AnUnknownNameListsTheKnownOnes) {
  EXPECT_TRUE(
      test::fails_with("no pass named 'fold'; the passes are eliminate_dead_code, ", [] { find_pass("fold"); }));
}

}  // namespace
}  // namespace mxflow::passes
