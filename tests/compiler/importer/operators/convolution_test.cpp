// Importing the kinds of convolution.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

const std::string kPair = "[1,1,2] 1 2";
const std::string kTaps = "[1,1,3] 1 10 100";

// With a stride of 2, the whole result of kPair and kTaps is 1 10 102 20 200.
TEST(ImportConvolution, ConvTranspose) {
  const auto strided = [](const std::string& attributes, const std::string& result) {
    return Case{11, "ConvTranspose", "strides=[2] " + attributes, {kPair, kTaps}, {result}};
  };
  check({
      {6, "ConvTranspose", "kernel_shape=[3]", {kPair, kTaps, "[1] 0.5"}, {"[1,1,4] 1.5 12.5 120.5 200.5"}},
      strided("pads=[1,2]", "[1,1,2] 10 102"),
      strided("pads=[1,1] output_padding=[1]", "[1,1,4] 10 102 20 200"),
      strided("output_padding=[1] auto_pad=VALID", "[1,1,6] 1 10 102 20 200 0"),
      strided("dilations=[2]", "[1,1,7] 1 0 12 0 120 0 200"),
      strided("auto_pad=SAME_UPPER", "[1,1,4] 1 10 102 20"),
      strided("auto_pad=SAME_LOWER", "[1,1,4] 10 102 20 200"),
      strided("auto_pad=SAME_UPPER dilations=[2]", "[1,1,4] 0 12 0 120"),
      strided("output_shape=[2] pads=[0,3]", "[1,1,2] 102 20"),
      strided("output_shape=[2] auto_pad=SAME_UPPER", "[1,1,2] 10 102"),
      strided("output_shape=[1,1,6]", "[1,1,6] 1 10 102 20 200 0"),
      {22, "ConvTranspose", "", {"[1,2,1,1] 1 10", "[2,2,1,1] 1 2 3 4"}, {"[1,2,1,1] 31 42"}},
      {11,
       "ConvTranspose",
       "",
       {"float16[1,1,1,1,2] 1 2", "float16[1,1,2,1,1] 1 10"},
       {"float16[1,1,2,1,2] 1 2 10 20"}},
  });
}

TEST(ImportConvolution, ConvTransposeWithGroups) {
  const std::string x = "[1,4,1] 1 10 100 1000";
  check({
      {11, "ConvTranspose", "group=2", {x, "[4,3,1] 1 2 3 4 5 6 7 8 9 1 2 3"}, {"[1,6,1] 41 52 63 1700 2800 3900"}},
      {11,
       "ConvTranspose",
       "group=2 strides=[2] output_padding=[1]",
       {x, "[4,1,2] 1 2 3 4 5 6 7 8", "[2] 1 2"},
       {"[1,2,3] 32 43 1 7502 8602 2"}},
      {11, "ConvTranspose", "group=4", {x, "[4,1,1] 1 2 3 4"}, {"[1,4,1] 1 20 300 4000"}},
  });
  expect_refusal({11, "ConvTranspose", "group=3", {x, "[4,1,1] 1 2 3 4"}, {"y"}}, "4 channels do not divide into 3");
  expect_refusal({11, "ConvTranspose", "group=0", {x, "[4,1,1] 1 2 3 4"}, {"y"}}, "0 groups are out of range");
}

TEST(ImportConvolution, SamePaddingCountsTheDilatedKernel) {
  const Texts inputs{"[1,1,6] 1 2 3 4 5 6", "[1,1,2] 1 10"};
  check({
      {11, "Conv", "auto_pad=SAME_UPPER dilations=[3]", inputs, {"[1,1,6] 30 41 52 63 4 5"}},
      {11, "Conv", "auto_pad=SAME_LOWER dilations=[3]", inputs, {"[1,1,6] 20 30 41 52 63 4"}},
      {11, "Conv", "auto_pad=SAME_UPPER dilations=[3] strides=[2]", inputs, {"[1,1,3] 30 52 4"}},
  });
  expect_refusal({11, "Conv", "", {"int32[1,1,1] 1", "int32[1,1,1] 1"}, {"y"}}, "needs a floating-point input");
}

TEST(ImportConvolution, FusedConv) {
  const auto fused = [](const std::string& attributes, const std::string& result) {
    return Case{13, "com.microsoft.FusedConv", attributes, {"[1,1,2] -1 2", "[1,1,1] 2"}, {"[1,1,2] " + result}};
  };
  check({
      fused("activation=Relu", "0 4"),
      fused("activation=Clip activation_params=[-1.0,3.0]", "-1 3"),
      fused("activation=LeakyRelu activation_params=[0.25]", "-0.5 4"),
      fused("activation=HardSigmoid activation_params=[0.1,0.4]", "0.2 0.8"),
      fused("activation=Sigmoid", "0.1192029 0.9820138"),
      fused("activation=Tanh", "-0.9640276 0.9993293"),
      {13,
       "com.microsoft.FusedConv",
       "activation=Relu",
       {kPair, "[1,1,1] 2", "[1] 1", "[1,1,2] -9 9"},
       {"[1,1,2] 0 14"}},
  });
  expect_refusal(fused("activation=Cube", "0 0"), "the activation 'Cube'", ErrorKind::kUnsupported);
  const Case short_z{13, "com.microsoft.FusedConv", "", {kPair, "[1,1,1] 2", "[1] 0", "[1,1,1] 1"}, {"y"}};
  expect_refusal(short_z, "Z is float32[1,1,1], but must be float32[1,1,2]");
  EXPECT_THROW(build(short_z, Form::kOpenSizes).run_optimised(short_z.inputs), Error);
}

TEST(ImportConvolution, Col2Im) {
  check({
      {18, "Col2Im", "", {"[1,4,2] 1 2 3 4 5 6 7 8", "int64[2] 2 3", "int64[2] 2 2"}, {"[1,1,2,3] 1 5 4 5 13 8"}},
      {18,
       "Col2Im",
       "strides=[1,2] dilations=[1,2] pads=[0,1,0,0]",
       {"int32[1,2,2] 1 2 3 4", "int64[2] 1 4", "int64[2] 1 2"},
       {"int32[1,1,1,4] 0 5 0 4"}},
  });
}

TEST(ImportConvolution, DeformConv) {
  const std::string row = "[1,1,3] 10 20 30";
  const std::string taps = "[1,1,2] 1 10";
  const std::string channels = "[1,2,2] 1 2 30 40";
  check({
      {19, "DeformConv", "", {row, taps, "[1,2,2] 0.5 -1.5 0 1"}, {"[1,1,2] 215 5"}},
      {19,
       "DeformConv",
       "strides=[2] dilations=[2] pads=[1,1]",
       {row, taps, "[1,2,2] 0 0 0 0", "[1] 1", "[1,2,2] 1 0.5 2 1"},
       {"[1,1,2] 401 11"}},
      {22,
       "DeformConv",
       "",
       {"float16[1,1,2,2] 1 2 3 4", "float16[1,1,1,2] 1 10", "float16[1,4,2,1] 1 0 0 0 0 -1 -1 0"},
       {"float16[1,1,2,1] 13 23"}},
      {19, "DeformConv", "offset_group=2", {channels, "[1,2,1] 1 1", "[1,2,2] 1 0 0 -1"}, {"[1,1,2] 32 32"}},
      {19, "DeformConv", "group=2", {channels, "[2,1,1] 1 2", "[1,1,2] 1 -1"}, {"[1,2,2] 2 1 80 60"}},
  });
  const Case turned{19, "DeformConv", "", {"[1,1,1,2] 1 2", "[1,1,1,1] 1", "[1,2,2,1] 0 0 0 0"}, {"y"}};
  EXPECT_THROW(build(turned, Form::kOpenSizes).run_optimised(turned.inputs), Error);
  expect_refusal({19, "DeformConv", "offset_group=0", turned.inputs, {"y"}}, "0 offset groups are out of range");
}

}  // namespace
}  // namespace mxflow::test
