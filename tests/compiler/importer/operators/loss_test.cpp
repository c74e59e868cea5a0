// Importing the loss functions of classifiers.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kLikelihood = "NegativeLogLikelihoodLoss";
constexpr const char* kScores = "[3,2] -1 -2 -inf -4 -5 -6";

TEST(ImportLoss, NegativeLogLikelihood) {
  const std::string labels = "int64[3] 0 1 1";
  check({
      {12, kLikelihood, "", {kScores, labels}, {"[] 3.666667"}},
      {13, kLikelihood, "reduction=sum", {kScores, labels, "[2] 1 2"}, {"[] 21"}},
      {13, kLikelihood, "", {kScores, labels, "[2] 1 2"}, {"[] 4.2"}},
      {22, kLikelihood, "reduction=none", {"[1,2,2] 1 2 3 4", "int32[1,2] 1 0"}, {"[1,2] -3 -2"}},
      {22, kLikelihood, "", {"float16[2,1] -60000 -60000", "int64[2] 0 0"}, {"float16[] 60000"}},
      {22, kLikelihood, "reduction=sum", {"[0,2]", "int64[0]"}, {"[] 0"}},
  });
}

TEST(ImportLoss, IgnoredSamplesCountForNothing) {
  const std::string labels = "int32[3] 0 -100 1";
  check({
      {13, kLikelihood, "ignore_index=-100 reduction=none", {kScores, labels}, {"[3] 1 0 6"}},
      {13, kLikelihood, "ignore_index=-100", {kScores, labels}, {"[] 3.5"}},
      {13, kLikelihood, "ignore_index=-100", {kScores, labels, "[2] 1 3"}, {"[] 4.75"}},
      {13, kLikelihood, "ignore_index=1", {kScores, "int64[3] 1 1 0"}, {"[] 5"}},
  });
}

TEST(ImportLoss, SoftmaxCrossEntropy) {
  const char* op = "SoftmaxCrossEntropyLoss";
  const Texts inputs{"[2,2] 7 7 0 200", "int64[2] 1 0"};
  check({
      {12, op, "", inputs, {"[] 100.34657"}},
      {13, op, "reduction=none", inputs, {"[2] .6931472 200", "[2,2] -.6931472 -.6931472 -200 0"}},
      {13, op, "", {"float16[1,2] 7 7", "int64[1] 1", "float16[2] 1 3"}, {"float16[] .69315"}},
  });
}

TEST(ImportLoss, RefusesLabelsThatDoNotFit) {
  expect_refusal({13, kLikelihood, "", {kScores, "int64[2] 0 1"}, {"y"}}, "the labels must be int64[3], not int64[2]");
  expect_refusal({13, kLikelihood, "", {kScores, "int64[3] 0 1 1", "[1] 1"}, {"y"}}, "the weight is float32[1]");
  expect_refusal({13, kLikelihood, "", {"[1] 1", "int64[] 0"}, {"y"}}, "rank 2 or more");

  const OnnxModel model = build({13, kLikelihood, "", {kScores, "int64[3] 0 0 0"}, {"y"}}, Form::kOpenSizes);
  const auto fails = [&](const std::string& labels, const std::string& message) {
    return fails_as(ErrorKind::kInvalid, message, [&] { model.run_optimised({kScores, labels}); });
  };
  EXPECT_TRUE(fails("int64[3] 0 2 0", "out of range"));
  EXPECT_TRUE(fails("int64[3] 0 -1 0", "a label is negative"));
  EXPECT_TRUE(fails("int64[2] 0 0", "the labels do not fit the scores"));
}

}  // namespace
}  // namespace mxflow::test
