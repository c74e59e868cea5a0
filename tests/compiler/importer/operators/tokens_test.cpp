// Importing the operators on runs of tokens and characters. The values are ONNX Runtime's.
#include "tests/compiler/importer/failing_run.h"

namespace mxflow::test {
namespace {

TEST(ImportTokens, NGramRepeatBlock) {
  check({
      {17,
       "com.microsoft.NGramRepeatBlock",
       "ngram_size=1",
       {"int64[2,5] 0 1 2 0 1 1 0 2 2 0", "[2,4] 1 2 3 4 5 6 7 8"},
       {"[2,4] -inf -inf -inf 4 -inf -inf -inf 8"}},
      {17,
       "com.microsoft.NGramRepeatBlock",
       "ngram_size=2",
       {"int64[2,5] 0 1 2 0 1 1 0 2 2 0", "[2,4] 1 2 3 4 5 6 7 8"},
       {"[2,4] 1 2 -inf 4 5 6 -inf 8"}},
      {17,
       "com.microsoft.NGramRepeatBlock",
       "ngram_size=3",
       {"int64[2,5] 0 1 2 0 1 1 0 2 2 0", "[2,4] 1 2 3 4 5 6 7 8"},
       {"[2,4] 1 2 -inf 4 5 6 7 8"}},
      {17,
       "com.microsoft.NGramRepeatBlock",
       "ngram_size=8",
       {"int64[2,5] 0 1 2 0 1 1 0 2 2 0", "[2,4] 1 2 3 4 5 6 7 8"},
       {"[2,4] 1 2 3 4 5 6 7 8"}},
  });
}

TEST(ImportTokens, BifurcationDetector) {
  check({
      {17,
       "com.microsoft.BifurcationDetector",
       "",
       {"int64[4] 1 5 3 4", "int64[1] 2", "int64[1] 0", "int64[5] 1 5 9 4 2"},
       {"int64[4] 2 1 5 9", "int64[1] -1"}},
      {17,
       "com.microsoft.BifurcationDetector",
       "",
       {"int64[5] 1 5 3 5 4", "int64[1] 2", "int64[1] 1", "int64[5] 5 3 5 7 7"},
       {"int64[5] 2 5 3 5 7", "int64[1] -1"}},
      {17,
       "com.microsoft.BifurcationDetector",
       "",
       {"int64[5] 1 5 3 5 4", "int64[2] 3 5", "int64[1] 0"},
       {"int64[2] 3 5", "int64[1] 4"}},
      {17,
       "com.microsoft.BifurcationDetector",
       "",
       {"int64[5] 1 5 3 5 4", "int64[2] 9 5", "int64[1] 0"},
       {"int64[2] 9 5", "int64[1] -1"}},
      {17,
       "com.microsoft.BifurcationDetector",
       "",
       {"int64[5] 1 5 3 5 4", "int64[1] 4", "int64[1] 0"},
       {"int64[1] 4", "int64[1] 5"}},
  });
  expect_failing_run({17,
                      "com.microsoft.BifurcationDetector",
                      "",
                      {"int64[2] 1 2", "int64[1] 1", "int64[1] 0", "int64[2] 1 2"},
                      {"y", "z"}},
                     "pred_tokens must be one longer");
}

// ONNX Runtime leaves the row of the empty word unwritten.
TEST(ImportTokens, WordConvEmbedding) {
  check({
      {17,
       "com.microsoft.WordConvEmbedding",
       "conv_window_size=2",
       {"int32[4,3] 1 2 1 0 0 0 2 0 0 1 1 0", "[2,1,2,2] 0.75 0.25 0 -0.5 -0.5 -1 -1 -1", "[2] -1.5 1.5",
        "[3,2] 0.5 2 0 0.5 2 1"},
       {"[4,2] 0 -0.761594 0 0 -0.635149 -0.995055 -0.925346 0.462117"}},
  });
}

}  // namespace
}  // namespace mxflow::test
