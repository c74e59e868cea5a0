// Scaled dot-product attention. The values that are not worked out here come from ONNX Runtime, and for short masks
// from ONNX's reference implementation.
#include "tests/compiler/importer/late_refusal.h"

namespace mxflow::test {
namespace {

constexpr const char* kQ = "[1,1,2,2] -0.4 0.5 0.9 -0.4";
constexpr const char* kK = "[1,1,3,2] 0.8 0.5 0.6 0 0.8 -0.7";
constexpr const char* kV = "[1,1,3,1] 1 10 100";
constexpr const char* kFourQ = "[1,4,1,2] -0.8 0.9 0 -0.2 0.4 -0.4 0.3 0.7";
constexpr const char* kTwoK = "[1,2,2,2] 0.6 -0.7 0.9 0.4 0.4 -0.6 0.8 -0.2";
constexpr const char* kTwoV = "[1,2,2,1] 0.8 -0.5 -0.8 0.6";
constexpr const char* kPackedQ = "[1,2,8] 0.2 -0.2 0.9 0.9 -0.9 0.2 0.6 0.4 0.2 0 0.1 -0.4 -0.7 -0.2 0.4 0.8";
constexpr const char* kPackedK = "[1,2,4] 0.9 -0.6 -0.9 0.9 0.3 0.5 0.6 -0.3";
constexpr const char* kPackedV = "[1,2,2] 0.7 0.3 0.3 -0.2";
constexpr const char* kBatch = "[2,2,2] -0.3 -0.2 0.4 0 -0.9 -0.9 -0.6 0";
constexpr const char* kWeights = "[2,6] 0.2 0.9 0.5 -0.4 0 0.5 0.7 -0.1 0.4 -0.6 -0.1 0.8";
constexpr const char* kBias = "[6] -0.2 -0.9 0.5 -0.4 -0.1 0.9";

TEST(ImportAttention, Heads) {
  check({
      {23, "Attention", "", {kQ, kK, kV}, {"[1,1,2,1] 29.6312 44.3354"}},
      {23, "Attention", "scale=2.0", {kFourQ, kTwoK, kTwoV}, {"[1,4,1,1] -0.262847 0.290737 -0.1 0.165964"}},
      {24,
       "Attention",
       "q_num_heads=4 kv_num_heads=2",
       {kPackedQ, kPackedK, kPackedV},
       {"[1,2,4] 0.523926 0.468446 0.177393 0.0131474 0.50848 0.534992 0.1197 0.0816491"}},
      {23, "Attention", "", {kQ, "[1,1,0,2]", "[1,1,0,1]"}, {"[1,1,2,1] 0 0"}},
      {23, "Attention", "", {"[1,4,0,2]", kTwoK, kTwoV}, {"[1,4,0,1]"}},
  });
}

TEST(ImportAttention, Masks) {
  check({
      {23, "Attention", "", {kQ, kK, kV, "bool[2,3] 1 0 1 0 1 1"}, {"[1,1,2,1] 40.1542 62.2547"}},
      {23, "Attention", "is_causal=1", {kQ, kK, kV, "[2,3] 0 1 2 3 1 0"}, {"[1,1,2,1] 1 2.08626"}},
      {23,
       "Attention",
       "",
       {kFourQ, kTwoK, kTwoV, "bool[4,1,2] 1 0 0 1 0 1 1 1"},
       {"[1,4,1,1] 0.8 -0.5 0.6 -0.00165978"}},
      {24, "Attention", "", {kQ, kK, kV, "[2,2] 0 1 1 0"}, {"[1,1,2,1] 7.36101 3.44558"}},
      {24, "Attention", "", {kQ, kK, kV, "bool[2,1] 1 1"}, {"[1,1,2,1] 1 1"}},
      {23, "Attention", "", {kQ, kK, kV, "bool[2,1] 1 1"}, {"[1,1,2,1] 29.6312 44.3354"}},
      {24, "Attention", "", {kQ, kK, kV, "[] 1"}, {"[1,1,2,1] 29.6312 44.3354"}},
  });
}

TEST(ImportAttention, AQueryThatSeesNoKeyGivesZeros) {
  check({
      {23,
       "Attention",
       "qk_matmul_output_mode=3",
       {kQ, kK, kV, "bool[2,3] 0 0 0 1 1 0"},
       {"[1,1,2,1] 0 5.53182", "", "", "[1,1,2,3] 0 0 0 0.496464 0.503535 0"}},
      {23, "Attention", "is_causal=1", {kQ, kK, kV, "[2,3] -inf 0 0 0 0 0"}, {"[1,1,2,1] 0 5.53182"}},
      {24, "Attention", "", {kQ, kK, kV, "", "", "", "int64[1] 0"}, {"[1,1,2,1] 0 0"}},
  });
}

TEST(ImportAttention, Caches) {
  check({
      {23,
       "Attention",
       "is_causal=1",
       {kQ, kQ, "[1,1,2,1] 2 3", "", kK, kV},
       {"[1,1,2,1] 19.7969 29.7797", "[1,1,5,2] 0.8 0.5 0.6 0 0.8 -0.7 -0.4 0.5 0.9 -0.4", "[1,1,5,1] 1 10 100 2 3"}},
      {24, "Attention", "", {kQ, kK, kV, "", "", "", "int64[1] 2"}, {"[1,1,2,1] 5.22986 5.53182"}},
      {24,
       "Attention",
       "is_causal=1 q_num_heads=1 kv_num_heads=1",
       {"[2,1,2] 1 0 0 1", kBatch, kBatch, "", "", "", "int64[2] 2 1"},
       {"[2,1,2] 0.134894 -0.0757445 -0.9 -0.9"}},
  });
}

TEST(ImportAttention, ScoresAtEachStage) {
  check({
      {24,
       "Attention",
       "softcap=0.25 is_causal=1 qk_matmul_output_mode=0",
       {kQ, kK, kV},
       {"[1,1,2,1] 1 5.50576", "", "", "[1,1,2,3] -0.0494975 -0.169706 -0.473762 0.367696 0.381838 0.707107"}},
      {24,
       "Attention",
       "softcap=0.25 is_causal=1 qk_matmul_output_mode=1",
       {kQ, kK, kV},
       {"[1,1,2,1] 1 5.50576", "", "", "[1,1,2,3] -0.0488607 -0.147688 -0.238953 0.224932 0.227493 0.248259"}},
      {24,
       "Attention",
       "softcap=0.25 is_causal=1 qk_matmul_output_mode=2",
       {kQ, kK, kV},
       {"[1,1,2,1] 1 5.50576", "", "", "[1,1,2,3] -0.0488607 -inf -inf 0.224932 0.227493 -inf"}},
      {24,
       "Attention",
       "softcap=0.25 is_causal=1 qk_matmul_output_mode=3",
       {kQ, kK, kV},
       {"[1,1,2,1] 1 5.50576", "", "", "[1,1,2,3] 1 0 0 0.49936 0.50064 0"}},
  });
}

TEST(ImportAttention, Precision) {
  check({
      // The scores are 90000 and 0.
      {23,
       "Attention",
       "softmax_precision=10",
       {"float16[1,1,1,1] 300", "float16[1,1,2,1] 300 0", "float64[1,1,2,1] 7 9"},
       {"float16[1,1,1,1] 7"}},
      // In float16, the scores 4096 and 4097 are equal.
      {23,
       "Attention",
       "softmax_precision=10",
       {"[1,1,1,1] 1", "[1,1,2,1] 4096 4097", "[1,1,2,1] 7 9"},
       {"[1,1,1,1] 8"}},
      {23,
       "Attention",
       "softmax_precision=11",
       {"[1,1,1,1] 1", "[1,1,2,1] 4096 4097", "[1,1,2,1] 7 9"},
       {"[1,1,1,1] 8.462117"}},
  });
}

TEST(ImportAttention, Refusals) {
  expect_refusal({23, "Attention", "", {kPackedQ, kPackedK, kPackedV}, {"y"}}, "need the attributes 'q_num_heads'");
  expect_refusal({23, "Attention", "q_num_heads=3 kv_num_heads=1", {kPackedQ, kPackedK, kPackedV}, {"y"}},
                 "the hidden size of Q is 8, which does not divide by 3");
  expect_refusal({23, "Attention", "", {kQ, kTwoK, kTwoV}, {"y"}}, "the number of query heads is 1");
  expect_refusal({23, "Attention", "", {kQ, kK, kTwoV}, {"y"}}, "V is float32[1,2,2,1]");
  expect_refusal({23, "Attention", "", {kQ, kK, kV, "[2,1,3] 0 0 0 0 0 0"}, {"y"}}, "does not broadcast");
  expect_refusal({23, "Attention", "", {kQ, kK, kV, "", kK}, {"y"}}, "both past_key and past_value");
  expect_refusal({24, "Attention", "", {kQ, kK, kV, "", kK, kV, "int64[1] 1"}, {"y"}}, "beside past_key");
  expect_refusal({23, "Attention", "qk_matmul_output_mode=4", {kQ, kK, kV}, {"y"}}, "must be 0 to 3");
  expect_refusal({23, "Attention", "softmax_precision=6", {kQ, kK, kV}, {"y"}}, "must be a floating type");
  expect_late_refusal({23, "Attention", "", {kQ, kK, kV, "[2,1,3] 0 0 0 0 0 0"}, {"y"}});
  expect_late_refusal({23, "Attention", "", {"[2,1,1,2] 0 0 0 0", kK, kV}, {"y"}});
  expect_late_refusal({23, "Attention", "", {kQ, kTwoK, kTwoV}, {"y"}});
  expect_late_refusal({24, "Attention", "", {kQ, kK, kV, "[2,4] 0 0 0 0 0 0 0 0"}, {"y"}});
}

TEST(ImportAttention, MicrosoftAttention) {
  check({
      {17,
       "com.microsoft.Attention",
       "num_heads=2",
       {kBatch, kWeights, kBias, "int32[2] 1 2"},
       {"[2,2,2] -0.08 0.59 -0.08 0.59 -0.0436599 0.377667 -0.0513361 0.35744"}},
      {17,
       "com.microsoft.Attention",
       "num_heads=1 scale=2.0",
       {kBatch, kWeights, kBias, "int32[4] 2 2 1 0"},
       {"[2,2,2] -0.1 1.1 -0.1 1.1 -0.0776614 0.38406 -0.0845569 0.450717"}},
      {17,
       "com.microsoft.Attention",
       "num_heads=1 mask_filter_value=-1.0",
       {kBatch, kWeights, kBias, "int32[2,2] 1 0 1 1"},
       {"[2,2,2] -0.0862161 0.748511 -0.085848 0.739124 -0.0637046 0.249144 -0.0672106 0.283036"}},
      {17,
       "com.microsoft.Attention",
       "num_heads=1 qkv_hidden_sizes=[1,1,4]",
       {"[1,2,2] 1 2 3 -1", kWeights, kBias, "", "", "[1,1,2,2] 0 1 2 0"},
       {"[1,2,4] 1.60382 -1.01908 -0.00572316 1.62671 1.78655 -1.93277 -0.27983 2.90587"}},
      {17,
       "com.microsoft.Attention",
       "num_heads=1 unidirectional=1",
       {"[1,2,2] 1 2 3 -1", kWeights, kBias, "", "[2,1,1,1,2] 1 2 3 4"},
       {"[1,2,2] 0.375257 3.20462 2.94131 3.95934", "[2,1,1,3,2] 1 2 1.8 -2 1.6 -1 3 4 -0.3 3 0 1.6"}},
  });
}

// The input stands for 1 and 2, and the weights for log 3 / 2, 1 and 4. So the second step's scores differ by log 3.
TEST(ImportAttention, MicrosoftQuantizedAttention) {
  const char* op = "com.microsoft.QAttention";
  Texts inputs{"uint8[1,2,1] 12 14", "int8[1,3] 2 -1 4", "[3] 0 0 1", "[] 0.5", "[3] 0.54930614 1 1", "",
               "uint8[] 10",         "int8[3] 1 -2 0"};
  check({{17, op, "num_heads=1 unidirectional=1", inputs, {"[1,2,1] 5 8"}}});
  inputs[5] = "int32[1] 1";
  check({{17, op, "num_heads=1", inputs, {"[1,2,1] 5 5"}}});
  expect_refusal({17, op, "num_heads=1 do_rotary=1", inputs, {"y"}}, "do_rotary", ErrorKind::kUnsupported);
}

TEST(ImportAttention, MicrosoftMultiHeadAttention) {
  check({
      {17,
       "com.microsoft.MultiHeadAttention",
       "num_heads=2",
       {kBatch, kBatch, kBatch, kBias, "int32[2,2,2] 1 0 1 1 0 1 1 1"},
       {"[2,2,2] -0.4 0.7 -0.0255399 0.791024 -0.7 0.9 -0.867914 0.277101"}},
      {17,
       "com.microsoft.MultiHeadAttention",
       "num_heads=2",
       {kPackedK, kTwoK, kTwoK},
       {"[1,2,4] 0.729447 -0.22536 0.6 -0.4 0.783373 -0.0276306 0.60848 -0.39152"}},
      {17,
       "com.microsoft.MultiHeadAttention",
       "num_heads=1 unidirectional=1",
       {kPackedV, kPackedV, kPackedV, "", "", "", kQ, kQ},
       {"[1,2,2] 0.514048 0.0868059 0.441335 0.00689482", "[1,1,4,2] -0.4 0.5 0.9 -0.4 0.7 0.3 0.3 -0.2",
        "[1,1,4,2] -0.4 0.5 0.9 -0.4 0.7 0.3 0.3 -0.2"}},
  });
}

TEST(ImportAttention, MicrosoftRefusals) {
  expect_refusal({17, "com.microsoft.Attention", "num_heads=1 do_rotary=1", {kBatch, kWeights, kBias}, {"y"}},
                 "do_rotary", ErrorKind::kUnsupported);
  expect_refusal(
      {17, "com.microsoft.Attention", "num_heads=1 past_present_share_buffer=1", {kBatch, kWeights, kBias}, {"y"}},
      "past and present share", ErrorKind::kUnsupported);
  expect_refusal(
      {17, "com.microsoft.Attention", "num_heads=1", {kBatch, kWeights, kBias, "int32[8] 0 0 0 0 0 0 0 0"}, {"y"}},
      "3 * batch + 2", ErrorKind::kUnsupported);
  expect_refusal(
      {17, "com.microsoft.Attention", "num_heads=1", {kBatch, kWeights, kBias, "int32[1,1,2,2] 0 0 0 0"}, {"y"}},
      "a mask of rank 4", ErrorKind::kUnsupported);
  expect_refusal({17, "com.microsoft.MultiHeadAttention", "num_heads=1", {"[1,1,1,3,1] 0 0 0"}, {"y"}},
                 "packed in one input", ErrorKind::kUnsupported);
  expect_refusal({17, "com.microsoft.Attention", "num_heads=0", {kBatch, kWeights, kBias}, {"y"}}, "must be positive");
  expect_refusal(
      {17, "com.microsoft.Attention", "num_heads=1 qkv_hidden_sizes=[1,2,3]", {kBatch, kWeights, kBias}, {"y"}},
      "the first two equal");
}

}  // namespace
}  // namespace mxflow::test
