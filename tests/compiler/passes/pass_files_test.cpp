// Runs each pass on the graphs in the file of its name, and checks both the text and the numbers that come out.
#include <llvm/Support/Program.h>

#include "compiler/ir/text.h"
#include "compiler/passes/passes.h"
#include "dfp-format/base/file.h"
#include "tests/support/harness.h"

namespace mxflow::passes {
namespace {

// A graph whose name starts with "failing" must fail when it runs, before the pass and after it.
void expect_same_numbers(const ir::Graph& before, const ir::Graph& after) {
  for (const int64_t open_size : {1, 4}) {
    const test::Tensors inputs = test::random_inputs(before, 1, open_size);
    if (before.name.starts_with("failing")) {
      EXPECT_THROW(test::run(before, inputs), Error);
      EXPECT_THROW(test::run(after, inputs), Error);
    } else {
      EXPECT_TRUE(test::near(test::run(after, inputs), test::run(before, inputs))) << "open size " << open_size;
    }
  }
}

class PassFile : public ::testing::TestWithParam<std::string> {};

TEST_P(PassFile, RewritesAsCheckedAndKeepsTheNumbers) {
  const std::string path = PASS_FILES "/" + GetParam() + ".mxir";
  const std::string text = dfp::InputFile(path).read_all();
  const auto before = ir::parse(text);
  const auto after = ir::parse(text);
  std::string printed;
  for (size_t index = 0; index < after.size(); ++index) {
    SCOPED_TRACE(before[index]->name);
    run_pass(find_pass(GetParam()), *after[index]);
    expect_same_numbers(*before[index], *after[index]);
    printed += ir::print(*after[index], {.most_elements = 32});
  }
  const test::TemporaryFolder folder;
  const std::string input = folder.write("printed.mxir", printed);
  EXPECT_EQ(llvm::sys::ExecuteAndWait(FILECHECK, {FILECHECK, path, "--input-file", input}), 0);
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
