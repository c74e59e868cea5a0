// Importing the operators that normalise their input.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportNormalization, BatchNormalizationInOpset6) {
  const Texts inputs{"[2,1] 1 5", "[1] 2", "[1] 10", "[1] 1", "[1] 16"};
  check({
      {6, "BatchNormalization", "is_test=1 epsilon=0.0", inputs, {"[2,1] 10 12"}},
      {6,
       "BatchNormalization",
       "epsilon=0.0 momentum=0.5",
       inputs,
       {"[2,1] 8 12", "[1] 2", "[1] 10", "[1] 3", "[1] 4"}},
  });
}

TEST(ImportNormalization, BatchNormalizationChecksOpenChannelsAtRunTime) {
  const Case test{15, "BatchNormalization", "", {"[1,2] 1 5", "[1] 1", "[1] 1", "[1] 1", "[1] 1"}, {"y"}};
  const OnnxModel model = build(test, Form::kOpenSizes);
  EXPECT_TRUE(fails_as(ErrorKind::kInvalid, "a parameter does not fit", [&] { model.run_optimised(test.inputs); }));
}

TEST(ImportNormalization, LpAndMeanVariance) {
  check({
      {6, "LpNormalization", "", {"[2,2] 3 -4 0 0"}, {"[2,2] .6 -.8 0 0"}},
      {22, "LpNormalization", "p=1 axis=0", {"[2,2] 1 -2 -3 0"}, {"[2,2] .25 -1 -.75 0"}},
      {22, "LpNormalization", "", {"float16[2] 300 400"}, {"float16[2] .6 .8"}},
      {9, "MeanVarianceNormalization", "", {"[2,2,1,1] 1 7 5 7"}, {"[2,2,1,1] -1 0 1 0"}},
      {13, "MeanVarianceNormalization", "axes=[1]", {"[1,2] 100000 100002"}, {"[1,2] -1 1"}},
  });
  expect_refusal({22, "LpNormalization", "p=3", {"[1] 1"}, {"y"}}, "must be 1 or 2");
}

TEST(ImportNormalization, Lrn) {
  check({
      {6, "LRN", "size=3 alpha=3.0 beta=1.0 bias=2.0", {"[1,3,1,1] 1 2 3"}, {"[1,3,1,1] .1428571 .125 .2"}},
      // An even window reaches further up than down.
      {13, "LRN", "size=2 alpha=2.0 beta=0.5 bias=0.0", {"[1,2,2] 3 5 4 12"}, {"[1,2,2] .6 .3846154 1 1"}},
      {13, "LRN", "size=1", {"[1,1] 100"}, {"[1,1] 59.46036"}},
      {13, "LRN", "size=3", {"[0,2,2]"}, {"[0,2,2]"}},
  });
  expect_refusal({13, "LRN", "size=0", {"[1,1] 1"}, {"y"}}, "must be positive");
  expect_refusal({13, "LRN", "size=1", {"[1] 1"}, {"y"}}, "rank 2 or more");
}

}  // namespace
}  // namespace mxflow::test
