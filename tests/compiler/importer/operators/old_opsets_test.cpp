// Importing the forms that operators had before opset 6.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

TEST(ImportOldOpsets, ConsumedInputsMeanNothing) {
  check({
      {1, "Relu", "consumed_inputs=[0]", {"[2] -1 2"}, {"[2] 0 2"}},
      {5, "Sum", "consumed_inputs=[0,0]", {"[2] 1 2", "[2] 3 4"}, {"[2] 4 6"}},
      {1,
       "BatchNormalization",
       "consumed_inputs=[0,0,0,1,1] is_test=1 epsilon=0.0",
       {"[1,2,1] 3 5", "[2] 2 1", "[2] 0 1", "[2] 1 1", "[2] 4 16"},
       {"[1,2,1] 2 2"}},
  });
  check({{1, "Add", "consumed_inputs=[0,0] broadcast=1 axis=0", {"[2,2] 1 2 3 4", "[2] 10 20"}, {"[2,2] 11 12 23 24"}}},
        Rank::kNeeded);
  expect_refusal({6, "Relu", "consumed_inputs=[0]", {"[1] 1"}, {"y"}}, "no attribute 'consumed_inputs'");
}

TEST(ImportOldOpsets, Movement) {
  const std::string x = "[2,2] 1 2 3 4";
  check({
      {4, "Reshape", "shape=[0,1,-1]", {x}, {"[2,1,2] 1 2 3 4"}},
      {5, "Reshape", "", {x, "int64[1] 4"}, {"[4] 1 2 3 4"}},
      {3, "Concat", "", {x, "[2,1] 5 6"}, {"[2,3] 1 2 5 3 4 6"}},
      {1, "Pad", "paddings=[0,1,0,0] value=9.0", {x}, {"[2,3] 9 1 2 9 3 4"}},
      {1, "Split", "", {"[3] 1 2 3", "[2] 1 2"}, {"[1] 1", "[2] 2 3"}},
      {1, "Split", "split=[2,1]", {"[3] 1 2 3"}, {"[2] 1 2", "[1] 3"}},
      {5, "Tile", "", {x, "[] 2", "[] 1"}, {"[2,4] 1 2 1 2 3 4 3 4"}},
      {1, "Tile", "", {x, "int64[1] 2", "int64[1] 0"}, {"[4,2] 1 2 3 4 1 2 3 4"}},
      {1, "Upsample", "height_scale=2.0 width_scale=1.0", {"[1,1,1,2] 1 2"}, {"[1,1,2,2] 1 2 1 2"}},
      {6, "Upsample", "height_scale=1.0 width_scale=2.0 mode=bilinear", {"[1,1,1,2] 1 2"}, {"[1,1,1,4] 1 1.5 2 2"}},
  });
  expect_refusal({4, "Concat", "", {x}, {"y"}}, "'axis' is missing");
  expect_refusal({2, "Pad", "paddings=[0,1,0,0]", {x}, {"y"}}, "'pads' is missing");
}

TEST(ImportOldOpsets, Arithmetic) {
  check({
      {5, "Cast", "to=INT32", {"[2] 1.5 -2.5"}, {"int32[2] 1 -2"}},
      {1, "Selu", "", {"[2] -100 1"}, {"[2] -1.7580312 1.0507"}, 1e-6},
      {1, "LpPool", "kernel_shape=[2] p=1.5", {"[1,1,2] 1 -4"}, {"[1,1,1] 4.326749"}},
      {1, "GlobalLpPool", "", {"[1,1,2] 3 -4"}, {"[1,1,1] 5"}},
      {1, "Not", "", {"bool[2] 0 1"}, {"bool[2] 1 0"}},
  });
  expect_refusal({5, "Cast", "to=REAL", {"[1] 1"}, {"y"}}, "'REAL' is not the name of an element type");
}

}  // namespace
}  // namespace mxflow::test
