// The operators in compiler/importer/operators/constants.cpp against values worked out from the specification.
#include "tests/compiler/importer/failing_run.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportConstants, Range) {
  check({
      {11, "Range", "", {"int32[] 10", "int32[] 4", "int32[] -2"}, {"int32[3] 10 8 6"}},
      {11, "Range", "", {"[] 1", "[] 2.1", "[] 0.5"}, {"[3] 1 1.5 2"}},
      {11, "Range", "", {"int64[] 3", "int64[] 1", "int64[] 1"}, {"int64[0]"}},
      {27,
       "Range",
       "stash_type=1",
       {"bfloat16[] 256", "bfloat16[] 260", "bfloat16[] 1"},
       {"bfloat16[4] 256 256 258 260"}},
  });
  expect_failing_run({11, "Range", "", {"[] 0", "[] 1", "[] 0"}, {"y"}}, "the step is 0");
}

}  // namespace
}  // namespace mxflow::test
