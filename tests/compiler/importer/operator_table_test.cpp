// Writes docs/operators.md from the importer's table, and checks that the file is current.
#include "compiler/importer/operator_table.h"

#include <cstdlib>
#include <fstream>

#include "dfp-format/base/file.h"
#include "tests/support/harness.h"

namespace mxflow::importer {
namespace {

std::string page() {
  std::string standard = "| Operator | From opset | Refused |\n|---|---|---|\n";
  std::string others = "| Operator | Refused |\n|---|---|\n";
  for (const auto& [name, entry] : all_operators()) {
    if (name.find('.') == std::string_view::npos) {
      standard += fmt::format("| {} | {} | {} |\n", name, std::max(entry.first_opset, kOldestOpset), entry.limits);
    } else {
      others += fmt::format("| {} | {} |\n", name, entry.limits);
    }
  }
  return fmt::format(R"(# Operators

mxflow imports these {} operators, up to opset {}, with all their attributes unless the last column says otherwise.
[ONNX support](onnx.md) has the limits that hold for all of them.

This page is generated from the importer's table. To write it again:

```sh
MXFLOW_UPDATE_DOCS=1 build/tests/importer_test --gtest_filter='OperatorTable.*'
```

## The standard domain

{}
## Other domains

{})",
                     all_operators().size(), kNewestOpset, standard, others);
}

TEST(OperatorTable, IsWhatTheDocsList) {
  const std::string path = SOURCE_FOLDER "/docs/operators.md";
  if (std::getenv("MXFLOW_UPDATE_DOCS") != nullptr) std::ofstream(path) << page();
  EXPECT_EQ(dfp::InputFile(path).read_all(), page()) << "the top of the page says how to write it again";
}

}  // namespace
}  // namespace mxflow::importer
