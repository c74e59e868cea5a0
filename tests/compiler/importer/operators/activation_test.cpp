// Importing the activation functions.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportActivation, Functions) {
  const Texts x{"[3] -2 1 3.5"};
  const Texts biased{"[3] -3 1 3", "[3] 1 0 .5"};
  check({
      {6, "LeakyRelu", "", x, {"[3] -0.02 1 3.5"}},
      {16, "LeakyRelu", "alpha=2.0", x, {"[3] -4 1 3.5"}},
      {6, "Elu", "alpha=2.0", x, {"[3] -1.729329 1 3.5"}},
      {6, "Selu", "", x, {"[3] -1.520166 1.050701 3.677454"}},
      {22, "Selu", "alpha=2.0 gamma=3.0", x, {"[3] -5.187988 3 10.5"}},
      {12, "Celu", "", x, {"[3] -0.8646647 1 3.5"}},
      {12, "Celu", "alpha=2.0", x, {"[3] -1.264241 1 3.5"}},
      {12, "Celu", "alpha=-2.0", x, {"[3] -3.436564 1 3.5"}},
      {10, "ThresholdedRelu", "", x, {"[3] 0 0 3.5"}},
      {10, "ThresholdedRelu", "alpha=-3.0", x, {"[3] -2 1 3.5"}},
      {6, "HardSigmoid", "", x, {"[3] 0.1 0.7 1"}},
      {14, "HardSwish", "", x, {"[3] -0.3333333 0.6666667 3.5"}},
      {6, "Softplus", "", x, {"[3] 0.126928 1.313262 3.52975"}},
      {6, "Softsign", "", x, {"[3] -0.6666667 0.5 0.7777778"}},
      {18, "Mish", "", x, {"[3] -0.2525015 0.8650984 3.493991"}},
      {20, "Gelu", "", x, {"[3] -0.04550026 0.8413447 3.499186"}},
      {20, "Gelu", "approximate=tanh", x, {"[3] -0.04540231 0.841192 3.499384"}},
      {24, "Swish", "", x, {"[3] -0.2384058 0.7310586 3.397407"}},
      {24, "Swish", "alpha=0.5", x, {"[3] -0.5378828 0.6224593 2.981835"}},
      {9, "Shrink", "lambd=1.0 bias=0.5", x, {"[3] -1.5 0 3"}},
      {13, "com.microsoft.Gelu", "", x, {"[3] -0.04550026 0.8413447 3.499186"}},
      {13, "com.microsoft.FastGelu", "", x, {"[3] -0.04540231 0.841192 3.499384"}},
      {13, "com.microsoft.QuickGelu", "", x, {"[3] -0.06434138 0.8457958 3.490967"}},
      {13, "com.microsoft.BiasGelu", "", biased, {"[3] -0.04550026 0.8413447 3.499186"}},
      {13, "com.microsoft.FastGelu", "", biased, {"[3] -0.04540231 0.841192 3.499384"}},
  });
  expect_refusal({20, "Gelu", "approximate=fast", x, {"y"}}, "must be one of none, tanh");
  expect_refusal({13, "Softsign", "", {"int32[] 1"}, {"y"}}, "floating-point");
  expect_refusal({13, "com.microsoft.BiasGelu", "", {x[0], "[1] 1"}, {"y"}}, "the bias is float32[1]");
}

TEST(ImportActivation, OtherTypes) {
  check({
      {9, "Shrink", "lambd=2.0 bias=1.0", {"int8[3] -5 2 5"}, {"int8[3] -4 0 4"}},
      {9, "Shrink", "lambd=1.5 bias=0.5", {"uint8[3] 0 1 5"}, {"uint8[3] 0 0 4"}},
      {9, "Shrink", "bias=-1.0", {"uint8[2] 0 5"}, {"uint8[2] 0 6"}},
      // In float16 the threshold would round up to 1.
      {10, "ThresholdedRelu", "alpha=0.9999", {"float16[] 1"}, {"float16[] 1"}},
  });
}

TEST(ImportActivation, PRelu) {
  const std::string x = "[1,2,2] -1 -2 3 -4";
  check({
      {7, "PRelu", "", {x, "[2] 2 3"}, {"[1,2,2] -2 -6 3 -12"}},
      {6, "PRelu", "", {x, "[2] 2 3"}, {"[1,2,2] -2 -4 3 -12"}},
      {6, "PRelu", "", {x, "[1] 2"}, {"[1,2,2] -2 -4 3 -8"}},
      {16, "PRelu", "", {"int32[2] -2 2", "int32[] -3"}, {"int32[2] 6 2"}},
  });
  expect_refusal({16, "PRelu", "", {"[3] 1 2 3", "[2] 1 2"}, {"y"}}, "broadcast");
}

TEST(ImportActivation, LogSoftmax) {
  const Texts x{"[1,2,2] 0 0 0 -200"};
  check({
      {11, "LogSoftmax", "", x, {"[1,2,2] -1.098612 -1.098612 -1.098612 -201.098612"}},
      {13, "LogSoftmax", "", x, {"[1,2,2] -.6931472 -.6931472 0 -200"}},
      {13, "LogSoftmax", "axis=1", x, {"[1,2,2] -.6931472 0 -.6931472 -200"}},
  });
}

}  // namespace
}  // namespace mxflow::test
