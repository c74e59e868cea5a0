// Rotary position embeddings. The values that are not worked out here come from ONNX Runtime.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kHeads = "[1,2,2,4] 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16";
constexpr const char* kPacked = "[1,2,8] 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16";
constexpr const char* kCos = "[3,2] 1 1 0 1 -1 0";
constexpr const char* kSin = "[3,2] 0 0 1 0 0 -1";

TEST(ImportRotaryEmbedding, Heads) {
  check({
      {23,
       "RotaryEmbedding",
       "",
       {kHeads, kCos, kSin, "int64[1,2] 2 1"},
       {"[1,2,2,4] -1 4 -3 -2 -7 6 5 8 -9 12 -11 -10 -15 14 13 16"}},
      {23,
       "RotaryEmbedding",
       "interleaved=1",
       {kHeads, kCos, kSin, "int64[1,2] 2 1"},
       {"[1,2,2,4] -1 -2 4 -3 -6 5 7 8 -9 -10 12 -11 -14 13 15 16"}},
      {23,
       "RotaryEmbedding",
       "rotary_embedding_dim=2",
       {kHeads, "[1,2,1] 0 2", "[1,2,1] 1 0"},
       {"[1,2,2,4] -2 1 3 4 10 12 7 8 -10 9 11 12 26 28 15 16"}},
      {23, "RotaryEmbedding", "", {"[1,2,0,4]", kCos, kSin, "int64[1,0]"}, {"[1,2,0,4]"}},
      {23,
       "RotaryEmbedding",
       "",
       {"float16[1,1,1,2] 3 4", "float16[1,1,1] 0", "float16[1,1,1] 1"},
       {"float16[1,1,1,2] -4 3"}},
  });
}

TEST(ImportRotaryEmbedding, PackedHeads) {
  check(
      {
          {23,
           "RotaryEmbedding",
           "num_heads=2",
           {kPacked, kCos, kSin, "int64[1,2] 2 1"},
           {"[1,2,8] -1 4 -3 -2 -5 8 -7 -6 -11 10 9 12 -15 14 13 16"}},
          {23,
           "RotaryEmbedding",
           "num_heads=1 interleaved=1 rotary_embedding_dim=4",
           {kPacked, kCos, kSin, "int64[1,2] 1 2"},
           {"[1,2,8] -2 1 3 4 5 6 7 8 -9 -10 12 -11 13 14 15 16"}},
          {17,
           "com.microsoft.RotaryEmbedding",
           "",
           {kPacked, "int64[1] 1", kCos, kSin},
           {"[1,2,8] -3 2 1 4 -7 6 5 8 -9 12 -11 -10 -13 16 -15 -14"}},
          {17,
           "com.microsoft.RotaryEmbedding",
           "interleaved=1",
           {kHeads, "int64[1,2] 2 0", kCos, kSin},
           {"[1,2,2,4] -1 -2 4 -3 5 6 7 8 -9 -10 12 -11 13 14 15 16"}},
      },
      Rank::kNeeded);
}

TEST(ImportRotaryEmbedding, Refusals) {
  expect_refusal({23, "RotaryEmbedding", "", {kPacked, kCos, kSin, "int64[1,2] 0 1"}, {"y"}},
                 "needs the attribute 'num_heads'");
  expect_refusal({23, "RotaryEmbedding", "rotary_embedding_dim=6", {kHeads, kCos, kSin, "int64[1,2] 0 1"}, {"y"}},
                 "the head size is only 4");
  expect_refusal({23, "RotaryEmbedding", "rotary_embedding_dim=3", {kHeads, kCos, kSin, "int64[1,2] 0 1"}, {"y"}},
                 "does not divide by 2");
  expect_refusal({23, "RotaryEmbedding", "rotary_embedding_dim=2", {kHeads, kCos, kSin, "int64[1,2] 0 1"}, {"y"}},
                 "cos_cache is float32[3,2]");
  expect_refusal({23, "RotaryEmbedding", "", {kHeads, kCos, kSin, "int64[1,1] 0"}, {"y"}},
                 "position_ids is int64[1,1]");
  expect_refusal({23, "RotaryEmbedding", "", {kHeads, kCos, kSin, "int64[2,2] 0 0 0 0"}, {"y"}},
                 "angles for 2 sequences");
  expect_refusal({17, "com.microsoft.RotaryEmbedding", "scale=2.0", {kHeads, "int64[1] 0", kCos, kSin}, {"y"}},
                 "a scale other than 1", ErrorKind::kUnsupported);
}

}  // namespace
}  // namespace mxflow::test
