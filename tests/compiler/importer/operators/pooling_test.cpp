// Importing the norms over windows, global pooling, and unpooling.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

const std::string kSix = "[1,1,6] 1 2 3 4 5 6";

TEST(ImportPooling, AnAverageNeverCountsWhatOverhangsThePadding) {
  const std::string window = "kernel_shape=[3] strides=[2] ceil_mode=1 ";
  check({
      {10, "AveragePool", window + "count_include_pad=1", {kSix}, {"[1,1,3] 2 4 5.5"}},
      {10, "AveragePool", window + "pads=[1,1] count_include_pad=1", {kSix}, {"[1,1,4] 1 3 5 3"}},
      {10, "AveragePool", window + "pads=[1,1]", {kSix}, {"[1,1,4] 1.5 3 5 6"}},
      {19, "AveragePool", window + "dilations=[2] count_include_pad=1", {kSix}, {"[1,1,2] 3 4"}},
      {19, "AveragePool", "kernel_shape=[2] strides=[3] pads=[0,1] ceil_mode=1", {kSix}, {"[1,1,2] 1.5 4.5"}},
      {19,
       "AveragePool",
       "kernel_shape=[2,2] strides=[2,2] ceil_mode=1 count_include_pad=1",
       {"[1,1,3,3] 1 2 3 4 5 6 7 8 9"},
       {"[1,1,2,2] 3 4.5 7.5 9"}},
  });
  expect_refusal({6, "AveragePool", "kernel_shape=[1] count_include_pad=1", {kSix}, {"y"}}, "no attribute");
}

TEST(ImportPooling, LpPool) {
  const std::string x = "[1,1,3] 3 -4 -12";
  check({
      {6, "LpPool", "kernel_shape=[2] pads=[1,0]", {x}, {"[1,1,3] 3 5 12.649111"}},
      {11, "LpPool", "kernel_shape=[2] p=1 auto_pad=SAME_UPPER", {x}, {"[1,1,3] 7 16 12"}},
      {18, "LpPool", "kernel_shape=[2] strides=[2] ceil_mode=1", {x}, {"[1,1,2] 5 12"}},
      {18, "LpPool", "kernel_shape=[2] dilations=[2] p=1", {x}, {"[1,1,1] 15"}},
      {22, "LpPool", "kernel_shape=[3] p=3", {"[1,1,3] 3e20 -4e20 5e20"}, {"[1,1,1] 6e20"}},
      {22, "LpPool", "kernel_shape=[2]", {"float16[1,1,2] 300 400"}, {"float16[1,1,1] 500"}},
  });
  expect_refusal({18, "LpPool", "kernel_shape=[2] p=0", {x}, {"y"}}, "p must be 1 or more");
  expect_refusal({11, "LpPool", "kernel_shape=[2] ceil_mode=1", {x}, {"y"}}, "no attribute 'ceil_mode'");
}

TEST(ImportPooling, Global) {
  const std::string x = "[1,2,1,2] 3 -4 -5 -12";
  check({
      {6, "GlobalMaxPool", "", {x}, {"[1,2,1,1] 3 -5"}},
      {6, "GlobalLpPool", "", {x}, {"[1,2,1,1] 5 13"}},
      {22, "GlobalLpPool", "p=1", {x}, {"[1,2,1,1] 7 17"}},
  });
}

TEST(ImportPooling, MaxUnpool) {
  const std::string x = "[1,2,2] 1 2 3 4";
  check({
      {9, "MaxUnpool", "kernel_shape=[2] strides=[2]", {x, "int64[1,2,2] 1 2 4 7"}, {"[1,2,4] 0 1 2 0 3 0 0 4"}},
      {11,
       "MaxUnpool",
       "kernel_shape=[3] strides=[2] pads=[1,1]",
       {x, "int64[1,2,2] 0 2 3 4"},
       {"[1,2,3] 1 0 2 3 4 0"}},
      {22,
       "MaxUnpool",
       "kernel_shape=[2] strides=[2]",
       {x, "int64[1,2,2] 1 2 4 7", "int64[3] 1 2 5"},
       {"[1,2,5] 0 1 2 0 0 3 0 0 4 0"}},
  });
  expect_refusal({11, "MaxUnpool", "kernel_shape=[2]", {x, "int64[4] 0 1 2 3"}, {"y"}}, "must be int64[1,2,2]");
  for (const char* index : {"int64[1,1,1] -1", "int64[1,1,1] 2"}) {
    const Case outside{11, "MaxUnpool", "kernel_shape=[2]", {"[1,1,1] 1", index}, {"y"}};
    EXPECT_TRUE(
        fails_as(ErrorKind::kInvalid, "out of range", [&] { build(outside, Form::kFixed).run(outside.inputs); }));
  }
}

TEST(ImportPooling, MaxUnpoolInvertsAMaxPoolThatDroppedAnEdge) {
  const OnnxModel model = OnnxModel()
                              .input("x", "[1,2,?]")
                              .node("p, i = MaxPool(x) kernel_shape=[2] strides=[2]")
                              .node("s = Shape(x)")
                              .constant("zero", "int64[] 0")
                              .node("j = Add(zero, i)")
                              .node("y = MaxUnpool(p, j, s) kernel_shape=[2] strides=[2]")
                              .output("y");
  EXPECT_TRUE(near(model.run_optimised({"[1,2,3] 1 2 9 4 3 9"}), tensors({"[1,2,3] 0 2 0 4 0 0"})));
}

}  // namespace
}  // namespace mxflow::test
