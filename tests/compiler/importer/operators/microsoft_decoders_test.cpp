// Importing the parts of decoders that only ONNX Runtime has. The values are its own, unless a test explains them.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportMicrosoftDecoders, LinearAttentionSharesHeads) {
  check({
      {17,
       "com.microsoft.LinearAttention",
       "q_num_heads=2 kv_num_heads=4",
       {"[1,2,4] -0.5 1.5 0 -2 1 1 1.5 -1.5", "[1,2,4] -2 1.5 -2 0 -2 -1 0 -0.5", "[1,2,4] -0.5 -2 -2 -1.5 -2 1 0 0.5",
        "[1,4,2,1] -1 0.5 1 -0.5 0 2 1.5 2", "[1,2,4] -0.5 -1 -2 -0.5 -1.5 -1 -1 -0.5",
        "[1,2,4] 0.75 0.75 0.25 0.5 0.75 0 0.25 0.5"},
       {"[1,2,4] -3.20053 -2.02862 -0.382786 -1.71553 2.14234 0.144259 0.291182 -0.170567",
        "[1,4,2,1] 2.53426 0.49546 0.680716 -0.476703 0.367879 0.0933508 0.357977 0.518789"}},
      {17,
       "com.microsoft.CausalConvWithState",
       "ndim=1 activation=silu",
       {"[1,2,2] -0.5 0 1 2", "[2,1,2] -2 2 0 -0.5", "[2] 1 0.5", "[1,2,1] -1 -1"},
       {"[1,2,2] 1.76159 1.76159 0 -0.18877", "[1,2,1] 0 2"}},
  });
  expect_refusal({17, "com.microsoft.CausalConvWithState", "dilation=2", {"[1,1,1] 1", "[1,1,1] 1"}, {"y"}},
                 "dilation other than 1", ErrorKind::kUnsupported);
}

TEST(ImportMicrosoftDecoders, MultimodalRotaryEmbedding) {
  check(
      {
          {17,
           "com.microsoft.MRotaryEmbedding",
           "num_heads=1 mrope_section=[2,1,1] mrope_layout=0",
           {"[1,1,8] 1 2 3 4 5 6 7 8", "int64[3,1,1] 2 0 1", "[3,4] 1 2 3 4 5 6 7 8 9 10 11 12",
            "[3,4] -0.5 -1 -1.5 -2 -2.5 -3 -3.5 -4 -4.5 -5 -5.5 -6"},
           {"[1,1,8] 31.5 50 19.5 64 40.5 50 16.5 48"}},
          {17,
           "com.microsoft.MRotaryEmbedding",
           "num_heads=1 mrope_section=[2,1,1] mrope_layout=1",
           {"[1,1,8] 1 2 3 4 5 6 7 8", "int64[3,1,1] 2 0 1", "[3,4] 1 2 3 4 5 6 7 8 9 10 11 12",
            "[3,4] -0.5 -1 -1.5 -2 -2.5 -3 -3.5 -4 -4.5 -5 -5.5 -6"},
           {"[1,1,8] 31.5 10 45.5 96 40.5 10 38.5 72"}},
      },
      Rank::kNeeded);
}

TEST(ImportMicrosoftDecoders, Scores) {
  check({
      {17,
       "com.microsoft.MultiHeadAttention",
       "num_heads=1",
       {"[1,1,2] 1 0.5", "[1,2,2] 0 -0.5 1 -0.5", "[1,2,2] -1 2 -1 -1", "", "", "[1,1,1,2] 1 0.5"},
       {"[1,1,2] -1 0.345223", "[1,1,2,2] 0 -0.5 1 -0.5", "[1,1,2,2] -1 2 -1 -1", "[1,1,1,2] 0.823223 1.03033"}},
  });
}

TEST(ImportMicrosoftDecoders, DecoderStep) {
  check({
      {17,
       "com.microsoft.DecoderMaskedMultiHeadAttention",
       "num_heads=1",
       {"[1,1,2] -2 -2", "[1,1,3,2] -0.5 1.5 -0.5 1.5 -1 -1", "[1,1,3,2] 1.5 1.5 -2 -2 1 -0.5", "int32[1,3] 1 0 1"},
       {"[1,1,2] 1.00708 -0.471668"}},
      {17,
       "com.microsoft.DecoderMaskedMultiHeadAttention",
       "num_heads=1 past_present_share_buffer=1 output_qk=1",
       {"[2,1,2] 0.5 -1.5 1.5 0", "[2,1,2] 2 1.5 1 -1", "[2,1,2] 1 -2 0.5 -0.5", "", "[1,1,1,3] 2 -1.5 2",
        "[2,1,3,2] -2 0.5 0.5 2 0 0 1 2 -1.5 1 0 0", "[2,1,3,2] -0.5 0.5 -2 0 0 0 2 -0.5 -0.5 0 0 0", "int32[1] 2", "",
        "", "[6] 0 -2 -0.5 2 0.5 -0.5"},
       {"[2,1,2] -0.498572 0.492968 1.28779 -0.851632", "[2,1,3,2] -2 0.5 0.5 2 1.5 3.5 1 2 -1.5 1 0.5 1",
        "[2,1,3,2] -0.5 0.5 -2 0 1.5 -2.5 2 -0.5 -0.5 0 1 -1",
        "[2,1,1,3] 0.0554564 -6.27297 -6.13173 0.232233 -4.5052 1.11612"}},
      {17,
       "com.microsoft.DecoderMaskedMultiHeadAttention",
       "num_heads=1 past_present_share_buffer=1",
       {"[2,1,2] 2 0.5 2 -2", "[2,1,2] 0 1.5 1 -0.5", "[2,1,2] 0 -0.5 0 -1", "", "",
        "[2,1,3,2] 1.5 -2 -0.5 -1 0 0 1 2 2 -1.5 0 0", "[2,1,3,2] 1 2 2 1 0 0 -2 -1.5 1.5 -2 0 0", "int32[1] 2",
        "int32[1] 2", "int32[1,2,3] 1 0 0 1 1 0"},
       {"[2,1,2] -1.53947 -1.25307 1.41074 -1.94347", "[2,1,3,2] 1.5 -2 -0.5 -1 0 1.5 1 2 2 -1.5 1 -0.5",
        "[2,1,3,2] 1 2 2 1 0 -0.5 -2 -1.5 1.5 -2 0 -1"}},
  });
}

TEST(ImportMicrosoftDecoders, SparseAttentionHidesBlocks) {
  // All scores are 0, so a head gives the mean of the values that it sees. The second does not see the middle block.
  const std::string zeros = "[1,1,6,1] 0 0 0 0 0 0";
  check({{17,
          "com.microsoft.SparseAttention",
          "num_heads=2 kv_num_heads=1 sparse_block_size=2",
          {"[1,1,2] 1 1", "[1,1,1] 0", "[1,1,1] 30", zeros, "[1,1,6,1] 1 2 4 8 0 0", "int32[2,4] 0 1 3 6 0 1 2 4",
           "int32[2,6] 0 0 1 0 1 2 0 1 0 2 -1 -1", "int32[] 5", "int32[1] 5"},
          {"[1,1,2] 9 11", zeros, "[1,1,6,1] 1 2 4 8 30 0"}}});
}

}  // namespace
}  // namespace mxflow::test
