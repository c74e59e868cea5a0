// Testing a pass on the graphs in a file.
#include "tests/support/pass_files.h"

#include <llvm/Support/Program.h>

#include "dfp-format/base/file.h"
#include "dfp-format/graph/verifier.h"

namespace mxflow::test {
namespace {

void expect_same_numbers(const ir::Graph& before, const ir::Graph& after) {
  for (const int64_t open_size : {1, 4}) {
    const Tensors inputs = random_inputs(before, 1, open_size);
    if (before.name.starts_with("failing")) {
      EXPECT_THROW(run(before, inputs), Error);
      EXPECT_THROW(run(after, inputs), Error);
    } else {
      EXPECT_TRUE(near(run(after, inputs), run(before, inputs))) << "open size " << open_size;
    }
  }
}

}  // namespace

void check_pass_file(const std::string& path, const std::function<void(ir::Graph&)>& pass) {
  const std::string text = dfp::InputFile(path).read_all();
  const auto before = ir::parse(text);
  const auto after = ir::parse(text);
  std::string printed;
  for (size_t index = 0; index < after.size(); ++index) {
    SCOPED_TRACE(before[index]->name);
    ir::run_pass(pass, *after[index]);
    expect_same_numbers(*before[index], *after[index]);
    printed += ir::print(*after[index], {.most_elements = 32});
  }
  if (std::string_view(FILECHECK).empty()) GTEST_SKIP() << "the numbers are equal, but there is no FileCheck here";
  const TemporaryFolder folder;
  const std::string input = folder.write("printed.mxir", printed);
  EXPECT_EQ(llvm::sys::ExecuteAndWait(FILECHECK, {FILECHECK, path, "--input-file", input}), 0);
}

}  // namespace mxflow::test
