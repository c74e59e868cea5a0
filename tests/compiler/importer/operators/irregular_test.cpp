// Importing nodes that break the specification a little. The values are ONNX Runtime's.
#include "tests/compiler/importer/failing_run.h"

namespace mxflow::test {
namespace {

TEST(ImportIrregular, Attributes) {
  check({
      {17, "MaxPool", "kernel_shape=[2] pads=[1,0] auto_pad=SAME_UPPER", {"[1,1,4] 1 2 3 4"}, {"[1,1,4] 2 3 4 4"}},
      {17, "AveragePool", "kernel_shape=[2] pads=[1,1] auto_pad=VALID", {"[1,1,4] 1 2 3 4"}, {"[1,1,3] 1.5 2.5 3.5"}},
      {17, "Relu", "__note=mine", {"[2] -1 1"}, {"[2] 0 1"}},
      {17, "Resize", "nearest_mode=", {"[1,1,1,2] 1 2", "", "[4] 1 1 1 3"}, {"[1,1,1,6] 1 1 1 1 2 2"}},
      {16, "ScatterElements", "reduction=max", {"[2] 1 5", "int64[2] 0 1", "[2] 3 3"}, {"[2] 3 5"}},
      {10, "RoiAlign", "mode=AVG", {"[1,1,2,2] 1 2 3 4", "[1,4] 0 0 1 1", "int64[1] 0"}, {"[1,1,1,1] 2.5"}},
  });
  check({{18, "Split", "", {"[4] 1 2 3 4"}, {"[2] 1 2", "[2] 3 4"}}});
  expect_refusal({17, "Conv", "pads=[1,0] auto_pad=VALID", {"[1,1,2] 1 2", "[1,1,1] 1"}, {"y"}}, "cannot be combined");
}

TEST(ImportIrregular, Shapes) {
  check({
      {17, "PRelu", "", {"[2] -1 2", "[2,1] 2 3"}, {"[2,2] -2 2 -3 2"}},
      {11, "Squeeze", "axes=[2,2]", {"[2,1,1] 1 2"}, {"[2,1] 1 2"}},
      {17, "Compress", "axis=0", {"[2,3] 1 2 3 4 5 6", "bool[1,2] 0 1"}, {"[1,3] 4 5 6"}},
      {17, "Resize", "", {"[1,1,1,2] 1 2", "", "[1,4] 1 1 1 2"}, {"[1,1,1,4] 1 1 2 2"}},
      {17, "Pad", "", {"[1] 1", "int64[1,2] 1 0"}, {"[2] 0 1"}},
      {17, "Expand", "", {"[1] 1", "int64[1,2] 2 1"}, {"[2,1] 1 1"}},
  });
}

TEST(ImportIrregular, AnEmptyBatchKeepsItsOtherSizes) {
  const OnnxModel model = OnnxModel(17)
                              .input("x", "[?,4,3]")
                              .constant("rest", "int64[1] -1")
                              .node("n = Shape(x) end=1")
                              .node("s = Concat(n, rest) axis=0")
                              .node("y = Reshape(x, s) allowzero=1")
                              .output("y");
  EXPECT_TRUE(near(model.run({"[0,4,3]"}), tensors({"[0,12]"})));
  EXPECT_TRUE(near(model.run_optimised({"[0,4,3]"}), tensors({"[0,12]"})));
  expect_failing_run({17, "Reshape", "allowzero=1", {"[2] 1 2", "int64[2] 0 -1"}, {"y"}}, "cannot reshape");
}

}  // namespace
}  // namespace mxflow::test
