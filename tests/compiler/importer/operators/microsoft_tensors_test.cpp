// Importing ONNX Runtime's own operators on tensors and images. The values are ONNX Runtime's.
#include "tests/compiler/importer/failing_run.h"

namespace mxflow::test {
namespace {

TEST(ImportMicrosoftTensors, FormsOfStandardOperators) {
  check({
      {17, "com.microsoft.Trilu", "upper=0", {"[2,3] 1 2 3 4 5 6", "int64[] 1"}, {"[2,3] 1 2 0 4 5 6"}},
      {17, "com.microsoft.Range", "", {"int64[] 1", "int64[] 4"}, {"int64[3] 1 2 3"}},
      {17, "com.microsoft.Range", "", {"[] 1", "[] 4", "[] 1.5"}, {"[2] 1 2.5"}},
      {17, "com.microsoft.Pad", "", {"[2,3] 1 2 3 4 5 6", "int64[1,4] 0 1 0 0", "[1] 9"}, {"[2,4] 9 1 2 3 9 4 5 6"}},
      {17, "com.microsoft.Pad", "mode=reflect", {"[2,3] 1 2 3 4 5 6", "int64[4] 0 0 0 1"}, {"[2,4] 1 2 3 2 4 5 6 5"}},
      {17, "com.microsoft.Unique", "", {"[6] 2 1 1 3 2 1"}, {"[3] 2 1 3", "int64[6] 0 1 1 2 0 1", "int64[3] 2 3 1"}},
      {17, "com.microsoft.ExpandDims", "", {"[2,3] 1 2 3 4 5 6", "int32[] -1"}, {"[2,3,1] 1 2 3 4 5 6"}},
      {17, "com.microsoft.GatherND", "", {"[2,3] 1 2 3 4 5 6", "int32[2,2] 1 2 0 0"}, {"[2] 6 1"}},
      {17,
       "com.microsoft.GridSample",
       "padding_mode=border",
       {"[1,1,2,3] 1 2 4 8 16 32", "[1,1,2,2] 0.2 0.1 -2 0"},
       {"[1,1,1,2] 13.52 4.5"}},
      {17,
       "com.microsoft.MatMulInteger16",
       "",
       {"int16[1,2] 30000 -2", "int16[2,1] 20000 7"},
       {"int32[1,1] 599999986"}},
  });
  check(
      {
          {17,
           "com.microsoft.TransposeMatMul",
           "transA=1 alpha=2.0",
           {"[2,3] 1 2 3 4 5 6", "[2,3] 1 2 3 4 5 6"},
           {"[3,3] 34 44 54 44 58 72 54 72 90"}},
      },
      Rank::kNeeded);
}

TEST(ImportMicrosoftTensors, Unfold) {
  check(
      {
          {17,
           "com.microsoft.UnfoldTensor",
           "dim=0 size=2 step=2",
           {"[5,2] 1 2 3 4 5 6 7 8 9 10"},
           {"[2,2,2] 1 3 2 4 5 7 6 8"}},
          {17, "com.microsoft.UnfoldTensor", "size=2", {"[2,3] 1 2 3 4 5 6"}, {"[2,2,2] 1 2 2 3 4 5 5 6"}},
      },
      Rank::kNeeded);
  expect_failing_run({17, "com.microsoft.UnfoldTensor", "size=3", {"[2] 1 2"}, {"y"}}, "shorter than a window");
}

TEST(ImportMicrosoftTensors, Windows) {
  check({
      {17,
       "com.microsoft.NhwcMaxPool",
       "kernel_shape=[1,2] strides=[1,2] ceil_mode=1",
       {"int8[1,1,3,2] 1 -9 5 -3 2 -7"},
       {"int8[1,1,2,2] 5 -3 2 -7"}},
      {17,
       "com.microsoft.MaxpoolWithMask",
       "kernel_shape=[1,2]",
       {"[1,2,1,4] 1 2 3 4 5 6 7 8", "int32[1,1,1,4] 1 1 1 0"},
       {"[1,2,1,3] 2 3 3 6 7 7"}},
      {17,
       "com.microsoft.ConvTransposeWithDynamicPads",
       "strides=[1,2]",
       {"[1,1,2,2] 1 2 3 4", "[1,1,2,3] 1 2 3 4 5 6", "int64[4] 1 0 0 2", "[1] 0.5"},
       {"[1,1,2,3] 7.5 11.5 27.5 12.5 15.5 34.5"}},
  });
}

TEST(ImportMicrosoftTensors, Distances) {
  check({
      {17,
       "com.microsoft.CDist",
       "metric=euclidean",
       {"[2,2] 0 0 1 2", "[3,2] 3 4 1 2 0 1"},
       {"[2,3] 5 2.23607 1 2.82843 0 1.41421"}},
      {17, "com.microsoft.CDist", "metric=sqeuclidean", {"[1,2] 1 2", "[1,2] 3 4"}, {"[1,1] 8"}},
  });
}

TEST(ImportMicrosoftTensors, Inverse) {
  check({
      {17, "com.microsoft.Inverse", "", {"[2,2,2] 0 1 2 0 1 2 3 4"}, {"[2,2,2] 0 0.5 1 0 -2 1 1.5 -0.5"}},
      {17,
       "com.microsoft.Inverse",
       "",
       {"[3,3] 1e-20 1 0 1 1 2 4 0 1"},
       {"[3,3] 0.142857 -0.142857 0.285714 1 0 0 -0.571429 0.571429 -0.142857"}},
      {17, "com.microsoft.Inverse", "", {"float64[1,1] 4"}, {"float64[1,1] 0.25"}},
  });
  expect_refusal({17, "com.microsoft.Inverse", "", {"[1,2] 1 2"}, {"y"}}, "needs square matrices");
}

TEST(ImportMicrosoftTensors, CropAndResize) {
  check({
      {17,
       "com.microsoft.CropAndResize",
       "extrapolation_value=99.0",
       {"[2,1,2,3] 1 2 4 8 16 32 -1 -2 -4 -8 -16 -32", "[2,4] 0 0 1 1 0.25 0.5 1 1.5", "int32[2] 0 1", "int32[2] 2 4"},
       {"[2,1,2,4] 1 1.66667 2.66667 4 8 13.3333 21.3333 32 -5.5 -9.16667 99 99 -16 -26.6667 99 99"}},
      {17,
       "com.microsoft.CropAndResize",
       "",
       {"[2,1,2,3] 1 2 4 8 16 32 -1 -2 -4 -8 -16 -32", "[1,4] 0 0 1 0.5", "int32[1] 1", "int32[2] 1 1"},
       {"[1,1,1,1] -6.75"}},
      {17,
       "com.microsoft.CropAndResize",
       "mode=nearest",
       {"[1,1,2,3] 1 2 4 8 16 32", "[1,4] 1 0 0 1", "int32[1] 0", "int32[2] 2 5"},
       {"[1,1,2,5] 8 16 16 32 32 1 2 2 4 4"}},
  });
  expect_failing_run(
      {17, "com.microsoft.CropAndResize", "", {"[1,1,1,1] 1", "[1,4] 0 0 1 1", "int32[1] -1", "int32[2] 1 1"}, {"y"}},
      "a batch index is out of range");
}

TEST(ImportMicrosoftTensors, DynamicTimeWarping) {
  check(
      {
          {17,
           "com.microsoft.DynamicTimeWarping",
           "",
           {"[3,4] 0 1 5 6 4 3 0 5 7 6 2 0"},
           {"int32[2,4] 0 0 1 2 0 1 2 3"}},
          {17, "com.microsoft.DynamicTimeWarping", "", {"[1,2,2] 0 0 0 0"}, {"int32[2,3] 0 1 1 0 0 1"}},
          {17, "com.microsoft.DynamicTimeWarping", "", {"[3,1] 1 2 3"}, {"int32[2,3] 0 1 2 0 0 0"}},
      },
      Rank::kNeeded);
}

}  // namespace
}  // namespace mxflow::test
