// Testing a pass on the graphs in a file, which also says what text must come out.
#pragma once

#include "tests/support/harness.h"

namespace mxflow::test {

// Runs the pass on each graph, and holds the printed result against the file's CHECK lines and its numbers against
// those before. A graph whose name starts with "failing" must fail when it runs, before the pass and after it.
void check_pass_file(const std::string& path, const std::function<void(ir::Graph&)>& pass);

}  // namespace mxflow::test
