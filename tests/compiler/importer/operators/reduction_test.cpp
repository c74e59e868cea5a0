// Importing the reductions.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportReduction, EveryOperator) {
  const std::string x = "[2,2] 3 -4 12 5";
  const std::string last = "int64[1] -1";
  check({
      {11, "ReduceSum", "axes=[0]", {x}, {"[1,2] 15 1"}},
      {13, "ReduceSum", "keepdims=0", {x, last}, {"[2] -1 17"}},
      {13, "ReduceProd", "axes=[1]", {x}, {"[2,1] -12 60"}},
      {18, "ReduceMin", "", {x}, {"[1,1] -4"}},
      {18, "ReduceMax", "", {x, last}, {"[2,1] 3 12"}},
      {20, "ReduceMax", "", {"bool[2,2] 0 0 1 0", last}, {"bool[2,1] 0 1"}},
      {6, "ReduceL1", "keepdims=0", {x}, {"[] 24"}},
      {18, "ReduceL2", "keepdims=0", {x, last}, {"[2] 5 13"}},
      {18, "ReduceSumSquare", "", {x, last}, {"[2,1] 25 169"}},
      {18, "ReduceLogSum", "", {x, "int64[0]"}, {"[1,1] 2.772589"}},
      {18, "ReduceLogSumExp", "keepdims=0", {x, last}, {"[2] 3.000911 12.000911"}},
      {13, "ReduceL1", "", {"int32[2] 3 -4"}, {"int32[1] 7"}},
      {13, "ReduceL2", "", {"int32[2] 300000 -400000"}, {"int32[1] 500000"}},
  });
  expect_refusal({18, "ReduceSum", "axes=[0]", {x}, {"y"}}, "no attribute 'axes'");
  expect_refusal({13, "ReduceL2", "axes=[2]", {x}, {"y"}}, "axis 2 is out of range");
}

TEST(ImportReduction, IntermediatesDoNotOverflow) {
  check({
      {13, "ReduceLogSumExp", "axes=[1]", {"[2,2] 1000 1000 -1000 -1000"}, {"[2,1] 1000.6931 -999.3069"}},
      {13, "ReduceLogSumExp", "axes=[1]", {"[3,2] -inf -inf inf 0 -inf 2"}, {"[3,1] -inf inf 2"}},
      {13, "ReduceL2", "", {"float16[2] 300 400"}, {"float16[1] 500"}},
      {13, "ReduceLogSum", "", {"float16[2] 60000 60000"}, {"float16[1] 11.695"}},
  });
}

TEST(ImportReduction, NoElementsAndNoAxes) {
  const char* noop = "noop_with_empty_axes=1";
  check({
      {18, "ReduceLogSumExp", "", {"[2,0]", "int64[1] 1"}, {"[2,1] -inf -inf"}},
      {18, "ReduceLogSum", "", {"[0]"}, {"[1] -inf"}},
      {18, "ReduceL2", "", {"[0]"}, {"[1] 0"}},
      {18, "ReduceProd", "", {"[0]"}, {"[1] 1"}},
      {18, "ReduceMin", "", {"[0]"}, {"[1] inf"}},
      {13, "ReduceSum", noop, {"[2] 1 -2"}, {"[2] 1 -2"}},
      {18, "ReduceL1", noop, {"[2] 1 -2", "int64[0]"}, {"[2] 1 2"}},
      {18, "ReduceSumSquare", noop, {"[2] 1 -2"}, {"[2] 1 4"}},
      {18, "ReduceLogSumExp", noop, {"[2] 1 -2"}, {"[2] 1 -2"}},
  });
}

}  // namespace
}  // namespace mxflow::test
