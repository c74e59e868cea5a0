// The operators in compiler/importer/operators/shape.cpp against values worked out from the specification.
#include "tests/compiler/importer/failing_run.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kThin = "[1,2,1] 1 2";

TEST(ImportShape, Squeeze) {
  check({
      {6, "Squeeze", "", {kThin}, {"[2] 1 2"}},
      {11, "Squeeze", "axes=[-1]", {kThin}, {"[1,2] 1 2"}},
      {13, "Squeeze", "", {kThin, "int64[2] 2 0"}, {"[2] 1 2"}},
      {13, "Squeeze", "", {"bool[1,1] 1"}, {"bool[] 1"}},
      {13, "Squeeze", "", {"[1,0]"}, {"[0]"}},
      {13, "Squeeze", "", {kThin, "int64[0]"}, {"[2] 1 2"}},
  });
  expect_failing_run({11, "Squeeze", "axes=[1]", {kThin}, {"y"}}, "its size is not 1");
}

TEST(ImportShape, Size) {
  check({
      {6, "Size", "", {kThin}, {"int64[] 2"}},
      {13, "Size", "", {"bool[] 0"}, {"int64[] 1"}},
      {25, "Size", "", {"[3,0]"}, {"int64[] 0"}},
  });
}

}  // namespace
}  // namespace mxflow::test
