// Linear attention and its convolution. The values that are not worked out here come from ONNX's reference
// implementation.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kQueries = "[1,2,4] -0.2 -0.5 -0.5 0.7 -0.5 0.2 -0.5 0.6";
constexpr const char* kKeys = "[1,2,2] 0.4 0.2 -0.1 -0.3";
constexpr const char* kValues = "[1,2,2] 0.9 0.5 -0.2 -0.9";
constexpr const char* kMemory = "[1,1,2,2] -0.7 -0.1 -0.1 -0.2";
constexpr const char* kSeries = "[1,2,3] 1 2 3 4 5 6";
constexpr const char* kFilter = "[2,1,3] 100 10 1 0 -1 1";

TEST(ImportLinearAttention, UpdateRules) {
  check({
      {27,
       "LinearAttention",
       "q_num_heads=2 kv_num_heads=1 update_rule=linear chunk_size=8",
       {kQueries, kKeys, kValues},
       {"[1,2,4] -0.114551 -0.0636396 -0.0381838 -0.0212132 -0.100409 -0.0502046 -0.0325269 0.0544472",
        "[1,1,2,2] 0.38 0.29 0.24 0.37"}},
      {27,
       "LinearAttention",
       "q_num_heads=2 kv_num_heads=1 update_rule=gated scale=2.0",
       {kQueries, kKeys, kValues, kMemory, "[1,2,2] -1 0 -2 -0.5"},
       {"[1,2,4] -0.120994 0.0347152 0.00951558 -0.303212 0.00953922 -0.0283496 0.0963572 0.139128",
        "[1,1,2,2] 0.0338698 0.112088 0.108522 0.209347"}},
      {27,
       "LinearAttention",
       "q_num_heads=2 kv_num_heads=2 update_rule=delta",
       {kQueries, kQueries, kValues, "", "", "[1,2,1] 0.5 0.25"},
       {"[1,2,2] 0.0922774 0.130815 -0.0102531 0.00332782", "[1,2,2,1] -0.065 -0.235 0.0084375 0.014875"}},
      {27,
       "LinearAttention",
       "q_num_heads=2 kv_num_heads=2",
       {kQueries, kQueries, kValues, "", "[1,2,2] -1 0 -2 -0.5", "[1,2,2] 0.5 1 0.25 0.75"},
       {"[1,2,2] 0.0922774 0.26163 -0.010253 -0.213207", "[1,2,2,1] 0.0128198 -0.0404504 0.262063 -0.284149"}},
      {27,
       "LinearAttention",
       "q_num_heads=2 kv_num_heads=1 update_rule=linear",
       {"[1,0,4]", "[1,0,2]", "[1,0,2]", kMemory},
       {"[1,0,4]", kMemory}},
      {27,
       "LinearAttention",
       "q_num_heads=1 kv_num_heads=1 update_rule=linear",
       {"float16[1,1,1] 0.5", "float16[1,1,1] 256", "float16[1,1,1] 256", "[1,1,1,1] 0"},
       {"float16[1,1,1] 32768", "[1,1,1,1] 65536"}},
  });
}

TEST(ImportLinearAttention, CausalConv) {
  check({
      {27, "CausalConvWithState", "", {kSeries, kFilter}, {"[1,2,3] 1 12 123 4 1 1", "[1,2,2] 2 3 5 6"}},
      {27,
       "CausalConvWithState",
       "activation=swish",
       {"[1,2,1] 1 -1", kFilter, "[2] -120 1", "[1,2,2] 1 2 3 4"},
       {"[1,2,1] 0.731059 -0.0719448", "[1,2,2] 2 1 4 -1"}},
      {27, "CausalConvWithState", "", {kSeries, "[2,1,1] 2 3"}, {"[1,2,3] 2 4 6 12 15 18", "[1,2,0]"}},
      {27, "CausalConvWithState", "", {"[1,2,0]", kFilter, "", "[1,2,2] 1 2 3 4"}, {"[1,2,0]", "[1,2,2] 1 2 3 4"}},
  });
}

TEST(ImportLinearAttention, Refusals) {
  expect_refusal({27, "LinearAttention", "q_num_heads=2 kv_num_heads=1", {kQueries, kKeys, kValues}, {"y"}},
                 "'gated_delta' needs decay");
  expect_refusal({27,
                  "LinearAttention",
                  "q_num_heads=2 kv_num_heads=1 update_rule=linear",
                  {kQueries, kKeys, kValues, "", "", "[1,2,1] 1 1"},
                  {"y"}},
                 "'linear' takes no beta");
  expect_refusal(
      {27, "LinearAttention", "q_num_heads=1 kv_num_heads=2 update_rule=linear", {kQueries, kKeys, kValues}, {"y"}},
      "q_num_heads is 1, which does not divide by 2");
  expect_refusal({27,
                  "LinearAttention",
                  "q_num_heads=2 kv_num_heads=1 update_rule=gated",
                  {kQueries, kKeys, kValues, "", "[1,2,3] 0 0 0 0 0 0"},
                  {"y"}},
                 "needs 1 or 2");
  expect_refusal({27, "CausalConvWithState", "", {kSeries, "[1,1,1] 1"}, {"y"}}, "the input is float32[1,2,3]");
  expect_refusal({27, "CausalConvWithState", "", {kSeries, kFilter, "", "[1,2,1] 0 0"}, {"y"}},
                 "past_state is float32[1,2,1]");
  expect_refusal({27, "CausalConvWithState", "activation=relu", {kSeries, kFilter}, {"y"}}, "attribute 'activation'");
}

}  // namespace
}  // namespace mxflow::test
