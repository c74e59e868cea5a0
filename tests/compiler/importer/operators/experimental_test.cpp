// Importing the operators that ONNX tried before opset 10. The values are ONNX Runtime's, where it runs the operator.
#include "tests/compiler/importer/failing_run.h"

namespace mxflow::test {
namespace {

TEST(ImportExperimental, Scaling) {
  check({
      {7, "Affine", "alpha=2.0 beta=1.0", {"[2] 1 -2"}, {"[2] 3 -3"}},
      {7, "Scale", "scale=3.0", {"[2] 1 -2"}, {"[2] 3 -6"}},
      {7,
       "ImageScaler",
       "scale=0.5 bias=[1.0,-1.0]",
       {"[1,2,2,2] 1 2 3 4 5 6 7 8"},
       {"[1,2,2,2] 1.5 2 2.5 3 1.5 2 2.5 3"}},
      {7, "ScaledTanh", "alpha=2.0 beta=0.5", {"[2] 1 -2"}, {"[2] 0.924234 -1.52319"}},
      {7, "ParametricSoftplus", "alpha=2.0 beta=0.5", {"[2] 1 -2"}, {"[2] 1.94815 0.626523"}},
      {7, "ThresholdedRelu", "alpha=2.0", {"[2] 1 3"}, {"[2] 0 3"}},
  });
  expect_refusal({7, "ImageScaler", "bias=[1.0]", {"[1,2,1,1] 1 2"}, {"y"}}, "the bias is float32[1]");
}

TEST(ImportExperimental, MeanVarianceNormalization) {
  check({
      {7,
       "MeanVarianceNormalization",
       "across_channels=0 normalize_variance=1",
       {"[2,2,1,2] 1 2 4 8 0 3 9 5"},
       {"[2,2,1,2] -0.447214 0.447214 -1.21268 0.727607 -1.34164 1.34164 1.21268 -0.727607"}},
      {7,
       "MeanVarianceNormalization",
       "across_channels=1 normalize_variance=1",
       {"[2,2,1,2] 1 2 4 8 0 3 9 5"},
       {"[2,2,1,2] -1 -0.666667 0 1.33333 -1.33333 -0.333333 1.66667 0.333333"}},
      {7,
       "MeanVarianceNormalization",
       "across_channels=0 normalize_variance=0",
       {"[2,2,1,2] 1 2 4 8 0 3 9 5"},
       {"[2,2,1,2] -0.5 0.5 -2.5 1.5 -1.5 1.5 2.5 -1.5"}},
  });
  const Case short_rank{7,
                        "MeanVarianceNormalization",
                        "",
                        {"[2,2,2] 1 2 4 8 0 3 9 5"},
                        {"[2,2,2] -0.447214 0.447214 -1.21268 0.727607 -1.34164 1.34164 1.21268 -0.727607"}};
  EXPECT_TRUE(near(build(short_rank, Form::kOpenSizes).run(short_rank.inputs), tensors(short_rank.outputs)));
}

TEST(ImportExperimental, Cutting) {
  check({
      {7, "Crop", "border=[2,1,1,0]", {"[1,1,3,4] 1 2 3 4 5 6 7 8 9 10 11 12"}, {"[1,1,2,1] 7 11"}},
      {7, "Crop", "border=[1,0,0,0] scale=[1,2]", {"[1,1,3,4] 1 2 3 4 5 6 7 8 9 10 11 12"}, {"[1,1,1,2] 2 3"}},
      {9, "DynamicSlice", "", {"[2,3] 1 2 3 4 5 6", "int64[1] 1", "int64[1] 9", "int64[1] 1"}, {"[2,2] 2 3 5 6"}},
      {9, "DynamicSlice", "", {"[2,3] 1 2 3 4 5 6", "int32[2] 1 0", "int32[2] 2 -1"}, {"[1,2] 4 5"}},
  });
  for (const char* attributes : {"border=[1,0,2,0]", "border=[0,0,0,0] scale=[2,1]"}) {
    expect_failing_run({7, "Crop", attributes, {"[1,1,1,2] 1 2"}, {"y"}}, "the crop does not fit");
  }
  expect_refusal({7, "Crop", "border=[1,0,-1,0]", {"[1,1,1,2] 1 2"}, {"y"}}, "border must be 4 sizes");
}

TEST(ImportExperimental, FillsAndCopies) {
  check({
      {6, "ConstantFill", "shape=[1,2] value=3.0 dtype=7", {}, {"int64[1,2] 3 3"}},
      {6, "ConstantFill", "input_as_shape=1 extra_shape=[2]", {"int64[2] 1 1"}, {"[1,1,2] 0 0"}},
      {6, "ConstantFill", "value=1.0", {"[2] 5 6"}, {"[2] 1 1"}},
      {17, "MemcpyFromHost", "", {"[2] 5 6"}, {"[2] 5 6"}},
      {17, "MemcpyToHost", "", {"int64[] 5"}, {"int64[] 5"}},
  });
}

}  // namespace
}  // namespace mxflow::test
