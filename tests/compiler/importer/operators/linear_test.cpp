// Importing Gemm's oldest form, the fused matrix products and Det.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportLinear, GemmBroadcastsInOpset6OnlyIfAsked) {
  const Texts inputs{"[2,1] 1 2", "[1,2] 1 10", "[2] 100 200"};
  check({
      {6, "Gemm", "broadcast=1", inputs, {"[2,2] 101 210 102 220"}},
      {6, "Gemm", "", {inputs[0], inputs[1], "[2,2] 1 2 3 4"}, {"[2,2] 2 12 5 24"}},
  });
  expect_refusal({6, "Gemm", "", inputs, {"y"}}, "C is float32[2], but must be float32[2,2]");
  expect_refusal({7, "Gemm", "broadcast=1", inputs, {"y"}}, "no attribute 'broadcast'");
}

TEST(ImportLinear, GemmChecksOpenShapesWhenItRuns) {
  const Case large_c{13, "Gemm", "", {"[1,1] 1", "[1,1] 1", "[2,1] 1 2"}, {"y"}};
  EXPECT_THROW(build(large_c, Form::kOpenSizes).run_optimised(large_c.inputs), Error);
  const Case batch{13, "Gemm", "", {"[2,1,1] 1 2", "[1,1] 1"}, {"y"}};
  EXPECT_THROW(build(batch, Form::kFirstOfOpenRank).run_optimised(batch.inputs), Error);
}

TEST(ImportLinear, FusedGemm) {
  const auto fused = [](const std::string& activation, const std::string& result) {
    return Case{13,
                "com.microsoft.FusedGemm",
                "transB=1 alpha=2.0 activation=" + activation,
                {"[1,1] 1", "[2,1] -1 1", "[] 1"},
                {"[1,2] " + result}};
  };
  check({
      fused("Relu", "0 3"),
      fused("Elu activation_alpha=2.0", "-1.2642411 3"),
      fused("Selu activation_alpha=2.0 activation_gamma=0.5", "-0.6321206 1.5"),
      fused("Softsign", "-0.5 0.75"),
      fused("Softplus", "0.3132617 3.0485874"),
      fused("ThresholdedRelu activation_alpha=-1.0", "0 3"),
      fused("ScaledTanh activation_alpha=2.0 activation_beta=0.5", "-0.9242343 1.8102965"),
      fused("ParametricSoftplus activation_alpha=2.0 activation_beta=0.5", "0.948154 3.4028266"),
  });
}

TEST(ImportLinear, FusedMatMul) {
  const std::string op = "com.microsoft.FusedMatMul";
  check({
      {13, op, "alpha=0.5 transB=1", {"[2] 1 10", "[2,2] 2 4 6 8"}, {"[2] 21 43"}},
      {13, op, "alpha=0.25", {"float16[1,1] 256", "float16[1,1] 512"}, {"float16[1,1] 32768"}},
  });
  check(
      {
          {13, op, "transA=1", {"[2] 1 10", "[2,1] 2 3"}, {"[1] 32"}},
          {13, op, "transBatchA=1", {"[2,3,1] 1 2 3 4 5 6", "[3,1,1] 1 10 100"}, {"[3,2,1] 1 4 20 50 300 600"}},
          {13, op, "transA=1 transBatchA=1", {"[2,3,1] 1 2 3 4 5 6", "[2,1] 1 10"}, {"[3,1,1] 41 52 63"}},
      },
      Rank::kNeeded);
  expect_refusal({13, op, "transBatchB=1", {"[1,1] 1", "[1,1] 1"}, {"y"}}, "transBatchB needs an input of rank 3");
}

TEST(ImportLinear, Det) {
  check({
      {11, "Det", "", {"[2,2] 1 2 3 4"}, {"[] -2"}},
      {22, "Det", "", {"bfloat16[2,1,1] 3 -1"}, {"bfloat16[2] 3 -1"}},
  });
}

}  // namespace
}  // namespace mxflow::test
