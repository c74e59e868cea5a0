// Importing the quantised operators.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

const std::string kMicrosoft = "com.microsoft.";

TEST(ImportQuantization, QuantizeLinear) {
  const std::string x = "[2,2] 1 3 -5 600";
  const std::string op = "QuantizeLinear";
  check({
      {10, op, "", {x, "[] 2"}, {"uint8[2,2] 0 2 0 255"}},
      {10, op, "", {"int32[2] 7 -7", "[1] 2", "int8[1] 1"}, {"int8[2] 5 -3"}},
      {13, op, "", {x, "[2] 1 10", "int8[2] 0 5"}, {"int8[2,2] 1 5 -5 65"}},
      {19, op, "axis=-2 saturate=0", {x, "[2] 1 10", "int8[2] 0 5"}, {"int8[2,2] 1 3 5 65"}},
      {21, op, "block_size=2 output_dtype=5", {x, "[2,1] 1 0.5"}, {"int16[2,2] 1 3 -10 1200"}},
      {21, op, "output_dtype=5", {"float16[1] 12296", "float16[] 3"}, {"int16[1] 4099"}},
      {23, op, "output_dtype=5", {"float16[1] 12296", "float16[] 3"}, {"int16[1] 4100"}},
      {23, op, "output_dtype=5 precision=1", {"float16[1] 12296", "float16[] 3"}, {"int16[1] 4099"}},
      {11, kMicrosoft + op, "axis=0", {x, "[2] 1 2", "uint16[2] 0 9"}, {"uint16[2,2] 1 3 7 309"}},
  });
  expect_refusal({10, op, "", {x, "[3] 1 2 3"}, {"y"}}, "the scale must be one element or have the shape [2]");
  expect_refusal({21, op, "output_dtype=3", {x, "[] 1", "uint8[] 0"}, {"y"}}, "the zero point must be int8");
  check({{21, op, "output_dtype=22", {"[3] -9 2.5 9", "[] 1"}, {"int8[3] -8 2 7"}},
         {25, op, "output_dtype=25", {"[3] -9 2.5 9", "[] 1"}, {"uint8[3] 0 2 3"}}});
}

TEST(ImportQuantization, DequantizeLinear) {
  const std::string x = "uint8[2,2] 0 1 2 255";
  const std::string op = "DequantizeLinear";
  check({
      {10, op, "", {x, "[] 2", "uint8[] 1"}, {"[2,2] -2 0 2 508"}},
      {13, op, "", {x, "[2] 1 10"}, {"[2,2] 0 10 2 2550"}},
      {19, op, "axis=0", {"int32[2] 100000 -3", "float16[2] 0.25 1"}, {"float16[2] 24992 -3"}},
      {21, op, "axis=0 block_size=2", {x, "[1,2] 1 2", "uint8[1,2] 2 0"}, {"[2,2] -2 2 0 510"}},
      {23, op, "output_dtype=10", {"int32[1] 1073741824", "[] 9.313225746154785e-10"}, {"float16[1] 1"}},
      {11, kMicrosoft + op, "", {"int16[1] -300", "[] 0.5", "int16[] 2"}, {"[1] -151"}},
  });
  expect_refusal({13, op, "", {x, "[3] 1 2 3"}, {"y"}}, "have the shape [2], not [3]");
}

TEST(ImportQuantization, DynamicQuantizeLinear) {
  const std::string op = "DynamicQuantizeLinear";
  check({
      {11, op, "", {"[3] -10 3 500"}, {"uint8[3] 0 7 255", "[] 2", "uint8[] 5"}},
      {11, op, "", {"[1,2] 255 7"}, {"uint8[1,2] 255 7", "[] 1", "uint8[] 0"}},
      {11, op, "", {"[] -510"}, {"uint8[] 0", "[] 2", "uint8[] 255"}},
      {11, op, "", {"[2] 0 0"}, {"uint8[2] 0 0", "[] 1", "uint8[] 0"}},
      {11, op, "", {"[0]"}, {"uint8[0]", "[] 1", "uint8[] 0"}},
  });
}

TEST(ImportQuantization, Convolutions) {
  const std::string x = "uint8[1,1,2] 11 12";
  const std::string weights = "int8[2,1,2] 1 10 3 4";
  const Texts rest{"[] 0.5", "uint8[] 10", weights, "[2] 2 4", "int8[2] 0 2", "[] 0.5", "uint8[] 100", "int32[2] 1 -9"};
  const auto with_rest = [&](const std::string& first) {
    Texts inputs = rest;
    inputs.insert(inputs.begin(), first);
    return inputs;
  };
  check({
      {10, "ConvInteger", "", {x, weights}, {"int32[1,2,1] 131 81"}},
      // Padding stands for the zero point.
      {10, "ConvInteger", "pads=[1,0]", {x, weights, "uint8[] 10", "int8[2] 0 2"}, {"int32[1,2,2] 10 21 2 5"}},
      {10, "QLinearConv", "pads=[1,0]", with_rest(x), {"uint8[1,2,2] 122 144 72 84"}},
      {13,
       kMicrosoft + "QLinearConv",
       "pads=[1,0] channels_last=1",
       with_rest("uint8[1,2,1] 11 12"),
       {"uint8[1,2,2] 122 72 144 84"}},
  });
  expect_refusal({10, "ConvInteger", "", {"[1,1,2] 1 2", weights}, {"y"}}, "needs int8 or uint8 inputs");
  expect_refusal({10, "ConvInteger", "", {x, weights, "int8[] 0"}, {"y"}}, "a zero point must be uint8");
  expect_refusal({10, "ConvInteger", "", {x, weights, "", "int8[3] 0 0 0"}, {"y"}}, "zero point is int8[3]");
}

TEST(ImportQuantization, MatrixProducts) {
  const std::string a = "uint8[2,2] 1 2 3 4";
  const std::string b = "int8[2,2] 1 2 10 20";
  check({
      {10, "MatMulInteger", "", {"uint8[2] 255 255", "int8[2] -128 -128", "", "int8[] 127"}, {"int32[] -130050"}},
      {10, "MatMulInteger", "", {a, b, "uint8[2] 1 2", "int8[2] 0 2"}, {"int32[2,2] 10 18 21 36"}},
      {10, "MatMulInteger", "", {"uint8[2,1,2] 1 2 3 4", b, "uint8[2,1,1] 1 2"}, {"int32[2,1,2] 10 20 21 42"}},
      {10,
       "QLinearMatMul",
       "",
       {a, "[2] 1 2", "uint8[2] 0 0", b, "[2] 1 0.5", "int8[2] 0 0", "[] 2", "int8[] 100"},
       {"int8[2,2] 110 110 127 127"}},
      {21,
       "QLinearMatMul",
       "",
       {a, "float16[2] 1 2", "uint8[2] 0 0", "int8[2] 1 10", "float16[] 1", "int8[] 0", "float16[] 1", "uint8[] 0"},
       {"uint8[2] 21 86"}},
      {13,
       kMicrosoft + "MatMulIntegerToFloat",
       "",
       {a, b, "[] 0.5", "[2] 1 2", "uint8[] 1", "", "[2] 1 2"},
       {"[2,2] 6 22 17 66"}},
      {13, kMicrosoft + "DynamicQuantizeMatMul", "", {"[1,2] 510 3", b, "[] 0.5", "", "[2] 1 2"}, {"[1,2] 276 552"}},
      {13,
       kMicrosoft + "QGemm",
       "transA=1 alpha=2.0",
       {a, "[] 1", "uint8[] 1", b, "[2] 1 0.5", "int8[2] 0 0", "int32[2] 1 2"},
       {"[2,2] 42 42 64 64"}},
      {13,
       kMicrosoft + "QGemm",
       "transB=1",
       {a, "[] 1", "uint8[] 0", b, "[] 1", "int8[] 0", "", "[] 5", "uint8[] 1"},
       {"uint8[2,2] 2 11 3 23"}},
  });
  const Case per_depth{10, "MatMulInteger", "", {a, b, "uint8[1,2] 0 1"}, {"y"}};
  EXPECT_THROW(build(per_depth, Form::kOpenSizes).run_optimised(per_depth.inputs), Error);
}

TEST(ImportQuantization, PackedWeights) {
  // The weights are 1, 2 and 11, in blocks of two.
  const auto packed = [](const Texts& rest, const std::string& result) {
    Texts inputs{"[1,3] 1 10 100", "uint8[1,2,1] 33 251", "[2] 1 2"};
    inputs.insert(inputs.end(), rest.begin(), rest.end());
    return Case{13, kMicrosoft + "MatMulNBits", "K=3 N=1 bits=4 block_size=2 accuracy_level=1", inputs, {result}};
  };
  check({
      packed({}, "[1,1] 533"),
      packed({"uint8[1] 161", "", "[1] 0.5"}, "[1,1] 210.5"),
      packed({"", "int32[3] 1 0 0"}, "[1,1] 226"),
      packed({"[1,2] 1 10.5"}, "[1,1] 110"),
      {13,
       kMicrosoft + "MatMulNBits",
       "K=4 N=2 bits=2 block_size=4",
       {"float16[4] 1 2 4 8", "uint8[2,1,1] 228 27", "float16[2,1] 1 2"},
       {"float16[2] 4 -38"}},
  });
  expect_refusal(packed({"uint8[2] 1 1"}, "y"), "cannot reshape uint8[2]");
}

TEST(ImportQuantization, FloatOperatorsBetweenConversions) {
  // The input stands for -2, 0, 4 and 6, and the output has a scale of 0.5 and a zero point of 10.
  const auto one = [](const std::string& op, const std::string& attributes, const std::string& result) {
    return Case{
        13, kMicrosoft + op, attributes, {"int8[1,2,2] 0 1 3 4", "[] 2", "int8[] 1", "[] 0.5", "int8[] 10"}, {result}};
  };
  const Texts two{"uint8[2] 1 3", "[] 2", "", "uint8[1] 7", "[] 1", "uint8[] 4", "[] 0.5", "uint8[] 10"};
  const Texts equal{"uint8[1,2,2] 9 9 9 9", "[] 1", "uint8[] 0", "[] 0.00390625", "uint8[] 0"};
  check({
      one("QLinearLeakyRelu", "alpha=0.5", "int8[1,2,2] 8 10 18 22"),
      one("QLinearSigmoid", "", "int8[1,2,2] 10 11 12 12"),
      one("QLinearAveragePool", "kernel_shape=[2]", "int8[1,2,1] 8 20"),
      one("QLinearAveragePool", "kernel_shape=[2] channels_last=1", "int8[1,1,2] 12 16"),
      one("QLinearGlobalAveragePool", "", "int8[1,2,1] 8 20"),
      one("QLinearGlobalAveragePool", "channels_last=1", "int8[1,1,2] 12 16"),
      one("QLinearReduceMean", "axes=[1,2] keepdims=0", "int8[1] 14"),
      {13, kMicrosoft + "QLinearSoftmax", "opset=13 axis=1", equal, {"uint8[1,2,2] 128 128 128 128"}},
      {13, kMicrosoft + "QLinearSoftmax", "opset=11 axis=1", equal, {"uint8[1,2,2] 64 64 64 64"}},
      {13, kMicrosoft + "QLinearAdd", "", two, {"uint8[2] 20 28"}},
      {13, kMicrosoft + "QLinearMul", "", two, {"uint8[2] 22 46"}},
      {13,
       kMicrosoft + "QLinearConcat",
       "axis=0",
       {two[6], two[7], two[0], two[1], "uint8[] 0", two[3], two[4], two[5]},
       {"uint8[3] 14 22 16"}},
      {13,
       kMicrosoft + "QLinearWhere",
       "",
       {"bool[2] 1 0", two[0], two[1], "uint8[] 0", two[3], two[4], two[5], two[6], two[7]},
       {"uint8[2] 14 16"}},
  });
}

}  // namespace
}  // namespace mxflow::test
