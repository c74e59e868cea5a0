// Every operator against values worked out from the specification, in each opset where it differs.
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kMatrix = "[2,3] 1 2 3 4 5 6";
constexpr const char* kRow = "[1,1,5] 1 2 3 4 5";
constexpr const char* kSquare = "[1,1,3,3] 1 2 3 4 5 6 7 8 9";

TEST(ImportOperators, Arithmetic) {
  check({
      {7, "Add", "", {"[2,1] 10 20", "[2] 1 2"}, {"[2,2] 11 12 21 22"}},
      {14, "Sub", "", {"uint8[2] 5 0", "uint8[] 1"}, {"uint8[2] 4 255"}},
      {13, "Mul", "", {"float16[2] 1.5 -2", "float16[2] 2 3"}, {"float16[2] 3 -6"}},
      {13, "Div", "", {"int32[2] 7 -7", "int32[1] 2"}, {"int32[2] 3 -3"}},
      {13, "Exp", "", {"[2] 0 1"}, {"[2] 1 2.7182818"}},
      {27, "Sigmoid", "", {"float64[2] 0 1.0986123"}, {"float64[2] 0.5 0.75"}},
      {13, "Relu", "", {"[4] -1 2 inf nan"}, {"[4] 0 2 inf nan"}},
      {14, "Relu", "", {"int8[2] -1 2"}, {"int8[2] 0 2"}},
  });
}

TEST(ImportOperators, Cast) {
  check({
      {9, "Cast", "to=6", {"[2] 1.9 -1.9"}, {"int32[2] 1 -1"}},
      {13, "Cast", "to=1", {"[1] 1.5"}, {"[1] 1.5"}},
      {19, "Cast", "to=9 saturate=0", {"[2] 0 0.5"}, {"bool[2] 0 1"}},
      {24, "Cast", "to=10 round_mode=down", {"int64[1] 2051"}, {"float16[1] 2052"}},
  });
}

TEST(ImportOperators, Clip) {
  check({
      {10, "Clip", "min=0.0 max=6.0", {"[3] -1 3 7"}, {"[3] 0 3 6"}},
      {10, "Clip", "max=6.0", {"float64[2] -1 7"}, {"float64[2] -1 6"}},
      {11, "Clip", "", {"[3] -1 3 nan", "[] 0"}, {"[3] 0 3 nan"}},
      {11, "Clip", "", {"[2] -1 7", "", "[] 6"}, {"[2] -1 6"}},
      {13, "Clip", "", {"[2] 0 3", "[] 2", "[] 1"}, {"[2] 1 1"}},
      {13, "Clip", "", {"[] 7", "[1] 0", "[1] 6"}, {"[] 6"}},
      {13, "Clip", "", {"float16[2] -inf inf"}, {"float16[2] -inf inf"}},
      {13, "Clip", "", {"float64[1] 1e300", "float64[] 0"}, {"float64[1] 1e300"}},
      {12, "Clip", "", {"int64[2] -5 9223372036854775807", "int64[] -1"}, {"int64[2] -1 9223372036854775807"}},
      {12, "Clip", "", {"uint8[2] 0 200", "", "uint8[] 9"}, {"uint8[2] 0 9"}},
  });
}

TEST(ImportOperators, Conv) {
  const std::string taps = "[1,1,2] 1 10";
  check({
      {8, "Conv", "", {kRow, taps, "[1] 100"}, {"[1,1,4] 121 132 143 154"}},
      {11, "Conv", "kernel_shape=[2] pads=[1,0] strides=[2]", {kRow, taps}, {"[1,1,3] 10 32 54"}},
      {11, "Conv", "dilations=[3] auto_pad=", {kRow, taps, ""}, {"[1,1,2] 41 52"}},
      {11, "Conv", "auto_pad=SAME_UPPER pads=[0,0]", {kRow, taps}, {"[1,1,5] 21 32 43 54 5"}},
      {11, "Conv", "auto_pad=SAME_LOWER", {kRow, taps}, {"[1,1,5] 10 21 32 43 54"}},
      {11, "Conv", "auto_pad=SAME_UPPER dilations=[2]", {kRow, taps}, {"[1,1,5] 20 31 42 53 4"}},
      {22, "Conv", "auto_pad=VALID strides=[2]", {kRow, taps}, {"[1,1,2] 21 43"}},
      {11, "Conv", "", {kSquare, "[1,1,2,3] 1 0 0 0 10 0"}, {"[1,1,2,1] 51 84"}},
      {11, "Conv", "", {"[1,2,1,2] 1 2 3 4", "[2,2,1,1] 1 10 100 0"}, {"[1,2,1,2] 31 42 100 200"}},
      {11, "Conv", "group=2", {"[1,2,1] 1 10", "[4,1,1] 1 2 3 4"}, {"[1,4,1] 1 2 30 40"}},
      {11, "Conv", "", {"[1,1,2,1,2] 1 2 3 4", "[1,1,2,1,1] 1 10"}, {"[1,1,1,1,2] 31 42"}},
  });
}

TEST(ImportOperators, Pooling) {
  const std::string crossed = "[1,2,2,2] 1 9 3 4 5 6 8 7";
  check({
      {7, "MaxPool", "kernel_shape=[2,2]", {kSquare}, {"[1,1,2,2] 5 6 8 9"}},
      {8, "MaxPool", "kernel_shape=[2] pads=[1,1]", {"[1,1,2] -1 -2"}, {"[1,1,3] -1 -1 -2", ""}},
      {8, "MaxPool", "kernel_shape=[2,2]", {crossed}, {"[1,2,1,1] 9 8", "int64[1,2,1,1] 1 6"}},
      {8, "MaxPool", "kernel_shape=[2,2] storage_order=1", {crossed}, {"[1,2,1,1] 9 8", "int64[1,2,1,1] 2 5"}},
      {10, "MaxPool", "kernel_shape=[2] strides=[2] ceil_mode=1", {kRow}, {"[1,1,3] 2 4 5"}},
      {10, "MaxPool", "kernel_shape=[2] strides=[2] ceil_mode=1 auto_pad=VALID", {kRow}, {"[1,1,2] 2 4"}},
      {12, "MaxPool", "kernel_shape=[2] dilations=[2]", {"int8[1,1,4] 1 9 3 4"}, {"int8[1,1,2] 3 9"}},
      {22, "MaxPool", "kernel_shape=[1] strides=[3] ceil_mode=1", {kRow}, {"[1,1,2] 1 4"}},
      {7, "AveragePool", "kernel_shape=[2] strides=[2] pads=[1,0]", {kRow}, {"[1,1,3] 1 2.5 4.5"}},
      {7, "AveragePool", "kernel_shape=[2] strides=[2] pads=[1,0] count_include_pad=1", {kRow}, {"[1,1,3] .5 2.5 4.5"}},
      {10,
       "AveragePool",
       "kernel_shape=[2] strides=[2] ceil_mode=1 count_include_pad=1",
       {kRow},
       {"[1,1,3] 1.5 3.5 5"}},
      {11, "AveragePool", "kernel_shape=[2] strides=[2] auto_pad=SAME_LOWER", {kRow}, {"[1,1,3] 1 2.5 4.5"}},
      {19, "AveragePool", "kernel_shape=[2] dilations=[3]", {kRow}, {"[1,1,2] 2.5 3.5"}},
      {8, "GlobalAveragePool", "", {crossed}, {"[1,2,1,1] 4.25 6.5"}},
      {22, "GlobalAveragePool", "", {kRow}, {"[1,1,1] 3"}},
  });
}

TEST(ImportOperators, BatchNormalization) {
  const char* op = "BatchNormalization";
  // Channel 0 has a mean of 2 and a variance of 1, and channel 1 has 7 and 4.
  const Texts inputs{"[1,2,2] 1 3 5 9", "[2] 2 4", "[2] 10 20", "[2] 1 5", "[2] 3 15"};
  const std::string trained = "[1,2,2] 8 12 16 24";
  check({
      {9, op, "epsilon=1.0 momentum=0.5", inputs, {"[1,2,2] 10 12 20 24"}},
      {15, op, "", {"[2] 1 2", "[1] 1", "[1] 0", "[1] 0", "[1] 0.00009"}, {"[2] 100 200"}},
      {15, op, "epsilon=0.0", {"[2,2] 1 2 3 4", "[2] 1 10", "[2] 0 0", "[2] 0 0", "[2] 1 1"}, {"[2,2] 1 20 3 40"}},
      {15,
       op,
       "epsilon=0.0",
       {"float16[1,1] 2002", "[1] 3", "[1] 0.25", "float64[1] 2001", "float64[1] 1"},
       {"float16[1,1] 3.25"}},
      {8,
       op,
       "spatial=0 epsilon=0.0",
       {"[2,1,2] 1 2 3 4", "[1,2] 1 10", "[1,2] 0 1", "[1,2] 1 0", "[1,2] 1 4"},
       {"[2,1,2] 0 11 2 21"}},
      {8, op, "spatial=0 epsilon=1.0", inputs, {"[1,2,2] 10 12 20 24"}},
      {14, op, "training_mode=1 epsilon=0.0", inputs, {trained}},
      {15, op, "training_mode=1 epsilon=0.0", inputs, {trained, "[2] 1.1 5.2", "[2] 2.8 13.9"}},
      {9, op, "epsilon=0.0 momentum=0.5", inputs, {trained, "[2] 1.5 6", "[2] 2 9.5", "[2] 2 7", "[2] 1 4"}},
  });
}

TEST(ImportOperators, Softmax) {
  const std::string x = "[1,2,2] 0 0 0 1.0986123";  // The exponentials are 1, 1, 1 and 3.
  check({
      {8, "Softmax", "", {x}, {"[1,2,2] .1666667 .1666667 .1666667 .5"}},
      {11, "Softmax", "axis=-2", {x}, {"[1,2,2] .1666667 .1666667 .1666667 .5"}},
      {11, "Softmax", "axis=2", {x}, {"[1,2,2] .5 .5 .25 .75"}},
      {11, "Softmax", "", {"[2,3,0]"}, {"[2,3,0]"}},
      {13, "Softmax", "", {x}, {"[1,2,2] .5 .5 .25 .75"}},
      {13, "Softmax", "axis=1", {x}, {"[1,2,2] .5 .25 .5 .75"}},
  });
}

TEST(ImportOperators, MatrixProducts) {
  check({
      {9, "MatMul", "", {kMatrix, "[3] 1 10 100"}, {"[2] 321 654"}},
      {13, "MatMul", "", {"int32[2,1,2] 1 2 3 4", "int32[2,1] 1 10"}, {"int32[2,1,1] 21 43"}},
      {7, "Gemm", "alpha=2.0 beta=0.5", {kMatrix, "[3,1] 1 10 100", "[1] 2"}, {"[2,1] 643 1309"}},
      {11, "Gemm", "transA=1 transB=1", {kMatrix, "[1,2] 1 10"}, {"[3,1] 41 52 63"}},
      {13, "Gemm", "beta=0.0", {"[1,1] 2", "[1,1] 3", "[] nan"}, {"[1,1] 6"}},
      {13, "Gemm", "alpha=0.5 beta=2.0", {"int32[1,1] 2", "int32[1,1] 3", "int32[] 1"}, {"int32[1,1] 5"}},
      {13, "Gemm", "alpha=0.25", {"float16[1,1] 256", "float16[1,1] 512"}, {"float16[1,1] 32768"}},
  });
}

TEST(ImportOperators, ReduceMean) {
  check({
      {8, "ReduceMean", "", {kMatrix}, {"[1,1] 3.5"}},
      {13, "ReduceMean", "axes=[-1] keepdims=0", {kMatrix}, {"[2] 2 5"}},
      {18, "ReduceMean", "", {kMatrix, "int64[1] 0"}, {"[1,3] 2.5 3.5 4.5"}},
      {18, "ReduceMean", "keepdims=0", {kMatrix}, {"[] 3.5"}},
      {18, "ReduceMean", "", {kMatrix, "int64[0]"}, {"[1,1] 3.5"}},
      {18, "ReduceMean", "noop_with_empty_axes=1", {kMatrix}, {kMatrix}},
  });
}

TEST(ImportOperators, Movement) {
  const std::string five = "[5] 1 2 3 4 5";
  check({
      {8, "Transpose", "", {kMatrix}, {"[3,2] 1 4 2 5 3 6"}},
      {13, "Transpose", "perm=[1,2,0]", {"[2,1,2] 1 2 3 4"}, {"[1,2,2] 1 3 2 4"}},
      {11, "Concat", "axis=-1", {"[2,1] 1 2", "[2,0]", "[2,1] 3 4"}, {"[2,2] 1 3 2 4"}},
      {8, "Gather", "", {kMatrix, "int64[] 1"}, {"[3] 4 5 6"}},
      {11, "Gather", "axis=1", {kMatrix, "int32[2] -1 0"}, {"[2,2] 3 1 6 4"}},
      {8, "Split", "", {kMatrix}, {"[1,3] 1 2 3", "[1,3] 4 5 6"}},
      {11, "Split", "axis=-1 split=[1,2]", {kMatrix}, {"[2,1] 1 4", "[2,2] 2 3 5 6"}},
      {13, "Split", "", {five, "int64[3] 1 0 4"}, {"", "[0]", "[4] 2 3 4 5"}},
      {18, "Split", "num_outputs=2", {five}, {"[3] 1 2 3", "[2] 4 5"}},
      {18, "Split", "", {five, "int64[2] 4 1"}, {"[4] 1 2 3 4", "[1] 5"}},
      {9, "Slice", "starts=[1] ends=[9]", {kMatrix}, {"[1,3] 4 5 6"}},
      {9, "Slice", "starts=[0] ends=[-1] axes=[1]", {kMatrix}, {"[2,2] 1 2 4 5"}},
      {10, "Slice", "", {kMatrix, "int32[1] 1", "int32[1] 2", "int32[1] 1"}, {"[2,1] 2 5"}},
      {13, "Slice", "", {five, "int64[1] -1", "int64[1] -9", "", "int64[1] -2"}, {"[3] 5 3 1"}},
  });
}

TEST(ImportOperators, Pad) {
  const std::string x = "[3] 1 2 3";
  check({
      {8, "Pad", "pads=[1,0] value=9.0", {x}, {"[4] 9 1 2 3"}},
      {10, "Pad", "pads=[2,1] mode=reflect", {x}, {"[6] 3 2 1 2 3 2"}},
      {11, "Pad", "", {x, "int64[2] -1 1"}, {"[3] 2 3 0"}},
      {13, "Pad", "", {"int8[1] 1", "int64[2] 0 1", "int8[] 7"}, {"int8[2] 1 7"}},
      {18, "Pad", "mode=edge", {kMatrix, "int64[2] 1 0", "", "int64[1] -1"}, {"[2,4] 1 1 2 3 4 4 5 6"}},
      {19, "Pad", "mode=wrap", {x, "int64[2] 1 2"}, {"[6] 3 1 2 3 1 2"}},
  });
}

TEST(ImportOperators, Shapes) {
  check({
      {8, "Identity", "", {"bool[2] 1 0"}, {"bool[2] 1 0"}},
      {8, "Shape", "", {kMatrix}, {"int64[2] 2 3"}},
      {15, "Shape", "start=1 end=-1", {"[4,0,2]"}, {"int64[1] 0"}},
      {8, "Reshape", "", {kMatrix, "int64[3] 0 1 -1"}, {"[2,1,3] 1 2 3 4 5 6"}},
      {14, "Reshape", "allowzero=1", {"[2,0]", "int64[2] 0 5"}, {"[0,5]"}},
      {8, "Flatten", "", {"[2,1,1] 1 2"}, {"[2,1] 1 2"}},
      {11, "Flatten", "axis=-2", {kMatrix}, {"[1,6] 1 2 3 4 5 6"}},
      {11, "Unsqueeze", "axes=[-1,0]", {"[2] 1 2"}, {"[1,2,1] 1 2"}},
      {13, "Unsqueeze", "", {"[2] 1 2", "int64[1] 1"}, {"[2,1] 1 2"}},
  });
}

TEST(ImportOperators, Resize) {
  const std::string x = "[2] 0 4";
  const std::string four = "[4] 1 2 3 4";
  const std::string by = "mode=linear coordinate_transformation_mode=";
  check({
      {8, "Upsample", "scales=[1.5]", {x}, {"[3] 0 0 4"}},
      {8, "Upsample", "mode=bilinear scales=[2.0]", {x}, {"[4] 0 2 4 4"}},
      {9, "Upsample", "mode=linear", {x, "[1] 2"}, {"[4] 0 2 4 4"}},
      {10, "Resize", "", {four, "[1] 0.75"}, {"[3] 1 3 4"}},
      {10, "Resize", "mode=linear", {x, "[1] 2"}, {"[4] 0 2 4 4"}},
      {11, "Resize", "mode=linear", {x, "[0]", "[1] 2"}, {"[4] 0 1 3 4"}},
      {11, "Resize", by + "align_corners", {x, "[0]", "[0]", "int64[1] 3"}, {"[3] 0 2 4"}},
      {11, "Resize", "coordinate_transformation_mode=tf_half_pixel_for_nn", {four, "[0]", "[1] .5"}, {"[2] 2 4"}},
      {13, "Resize", "", {four, "", "[1] .5"}, {"[2] 1 3"}},
      {13, "Resize", "nearest_mode=round_prefer_ceil", {four, "", "[1] .5"}, {"[2] 2 4"}},
      {13, "Resize", by + "pytorch_half_pixel", {x, "", "", "int64[1] 1"}, {"[1] 0"}},
      {13,
       "Resize",
       by + "tf_crop_and_resize extrapolation_value=9.0",
       {x, "[2] .5 1.5", "", "int64[1] 3"},
       {"[3] 2 4 9"}},
      // Halfway between two elements, the cubic weights are (a, 4 - a, 4 - a, a) / 8.
      {13, "Resize", "mode=cubic cubic_coeff_a=-0.5", {"[4] 16 0 0 0", "", "", "int64[1] 1"}, {"[1] -1"}},
      {13, "Resize", "mode=cubic exclude_outside=1", {"[4] 35 0 0 0", "", "[1] .5"}, {"[2] 19 0"}},
      {18, "Resize", "mode=linear antialias=1", {"[4] 8 0 0 0", "", "[1] .5"}, {"[2] 4 0"}},
      {18, "Resize", "axes=[1]", {"[2,1] 1 2", "", "[1] 2"}, {"[2,2] 1 1 2 2"}},
      {18, "Resize", "keep_aspect_ratio_policy=not_larger", {"[1,1] 7", "", "", "int64[2] 2 9"}, {"[2,2] 7 7 7 7"}},
      {19, "Resize", by + "half_pixel_symmetric", {x, "", "[1] 1.25"}, {"[2] .4 3.6"}},
  });
}

TEST(ImportOperators, Constants) {
  check({
      {12, "Constant", "value_float=1.5", {}, {"[] 1.5"}},
      {12, "Constant", "value_floats=[1.5,2.0]", {}, {"[2] 1.5 2"}},
      {12, "Constant", "value_int=9007199254740993", {}, {"int64[] 9007199254740993"}},
      {12, "Constant", "value_ints=[]", {}, {"int64[0]"}},
      {9, "ConstantOfShape", "", {"int64[2] 1 2"}, {"[1,2] 0 0"}},
      {20, "ConstantOfShape", "", {"int64[2] 0 2"}, {"[0,2]"}},
  });
  const std::string seven = "attribute { name: 'value' type: TENSOR t { data_type: 6 dims: 1 int32_data: 7 } }";
  OnnxModel model;
  model.input("shape", "int64[?]").node("a = Constant()", seven).node("b = ConstantOfShape(shape)", seven);
  model.node("c = Constant()", R"(attribute { name: 'sparse_value' type: SPARSE_TENSOR sparse_tensor {
      dims: 3 values { data_type: 1 dims: 1 float_data: 5 } indices { data_type: 7 dims: 1 int64_data: 1 } } })");
  model.output("a").output("b").output("c");
  EXPECT_TRUE(near(model.run({"int64[1] 2"}), tensors({"int32[1] 7", "int32[2] 7 7", "[3] 0 5 0"})));
  EXPECT_TRUE(near(model.run({"int64[0]"}), tensors({"int32[1] 7", "int32[] 7", "[3] 0 5 0"})));
}

std::string core_operators(const Case& test) {
  const importer::Imported imported = build(test, Form::kConstant).import();
  std::string names;
  for (const ir::Node& node : imported.graph->body().nodes()) {
    names += (names.empty() ? "" : " ") + std::string(node.op().name());
  }
  return names;
}

// The passes match these forms.
TEST(ImportOperators, LowersToTheFewestNodes) {
  EXPECT_EQ(core_operators({13, "Clip", "", {kRow, "[1] 0", "[] 6"}, {"y"}}), "unary");
  EXPECT_EQ(core_operators({13, "Gemm", "transB=1", {kMatrix, kMatrix, "[] 1"}, {"y"}}), "transpose matmul binary");
  EXPECT_EQ(core_operators({11, "Softmax", "", {kMatrix}, {"y"}}), "softmax");
  EXPECT_EQ(core_operators({11, "Conv", "", {kRow, kRow}, {"y"}}), "transpose transpose conv transpose");
  EXPECT_EQ(core_operators({11, "MaxPool", "kernel_shape=[2]", {kRow}, {"y", ""}}), "transpose pool transpose");
}

TEST(ImportOperators, RejectsMalformedNodes) {
  const Texts y{"y"};
  const Texts two{"y", "z"};
  const Texts norm{kRow, "[1] 1", "[1] 1", "[1] 1", "[1] 1"};
  const std::vector<std::pair<Case, std::string>> cases{
      {{13, "Relu", "alpha=0.1", {kRow}, y},
       "model: Relu node 'y0': the operator has no attribute 'alpha' in opset 13"},
      {{13, "Clip", "min=0.0", {kRow}, y}, "no attribute 'min' in opset 13"},
      {{18, "ReduceMean", "axes=[0]", {kRow}, y}, "no attribute 'axes' in opset 18"},
      {{9, "MaxPool", "kernel_shape=[1] ceil_mode=1", {kRow}, y}, "no attribute 'ceil_mode' in opset 9"},
      {{13, "Softmax", "axis=1.0", {kRow}, y}, "attribute 'axis' must be an integer, not a float"},
      {{13, "Transpose", "perm=x", {kRow}, y}, "must be a list of integers, not a string"},
      {{13, "Softmax", "axis=1 axis=2", {kRow}, y}, "attribute 'axis' is given twice"},
      {{13, "Concat", "", {kRow}, y}, "attribute 'axis' is missing"},
      {{13, "ReduceMean", "keepdims=2", {kRow}, y}, "'keepdims' must be 0 or 1, not 2"},
      {{8, "Pad", "pads=[0,0] mode=mirror", {"[1] 1"}, y},
       "'mirror', but must be one of constant, reflect, edge, wrap"},
      {{13, "Resize", "nearest_mode=legacy", {"[1] 1", "", "[1] 1"}, y}, "'nearest_mode' is 'legacy'"},
      {{9, "Upsample", "mode=cubic", {"[1] 1", "[1] 1"}, y}, "must be one of nearest, linear"},
      {{13, "Conv", "auto_pad=SAME", {kRow, kRow}, y}, "'auto_pad' is 'SAME'"},
      {{13, "Add", "", {kRow}, y}, "too few inputs: input 1 is required"},
      {{13, "Concat", "axis=0", {kRow, "", kRow}, y}, "input 1 is required"},
      {{9, "Gemm", "", {"[1,1] 1", "[1,1] 1"}, y}, "input 2 is required in opset 9"},
      {{13, "Add", "", {kRow, kRow, kRow}, y}, "too many inputs: 3, where opset 13 takes at most 2"},
      {{10, "Clip", "", {kRow, "[] 0"}, y}, "too many inputs"},
      {{13, "Relu", "", {kRow}, two}, "too many outputs"},
      {{7, "MaxPool", "kernel_shape=[1]", {kRow}, two}, "too many outputs"},
      {{15, "BatchNormalization", "", norm, two}, "too many outputs"},
      {{13, "Relu", "", {kRow}, {}}, "has no output"},
      {{9, "Resize", "", {"[1] 1", "[1] 1"}, y}, "needs opset 10, but the model imports 9"},
      {{13, "Add", "", {kRow, kMatrix}, y}, "Add node 'y0': shapes [1,1,5] and [2,3] do not broadcast"},
      {{13, "Conv", "", {kSquare, kRow}, y}, "a 1-D kernel needs an input of rank 3, not float32[1,1,3,3]"},
      {{13, "Conv", "", {kMatrix, kMatrix}, y}, "at least one spatial axis"},
      {{13, "ConvTranspose", "", {kRow, "[] 1"}, y}, "at least one spatial axis, which float32[] lacks"},
      {{13, "Conv", "kernel_shape=[3]", {kRow, kRow}, y}, "kernel_shape is [3], but the weights are"},
      {{13, "Conv", "auto_pad=VALID pads=[1,1]", {kRow, kRow}, y}, "pads [1,1] cannot be combined with auto_pad"},
      {{15, "BatchNormalization", "", {kMatrix, "[1] 1", "[1] 1", "[1] 1", "[1] 1"}, y}, "does not fit an input of"},
      {{15, "BatchNormalization", "", {"int32[1] 1", "[1] 1"}, y}, "needs a floating-point input"},
      {{13, "Gemm", "", {kRow, kMatrix}, y}, "input 0 must be a matrix"},
      {{13, "Gemm", "", {"[1,1] 1", "int32[1,1] 1"}, y}, "one element type, not float32 and int32"},
      {{13, "Gemm", "", {"[1,1] 1", "[1,1] 1", "[2] 1 2"}, y}, "float32[2] does not broadcast to float32[1,1]"},
      {{13, "Clip", "", {kRow, "[2] 0 1"}, y}, "a bound must be one float32, not float32[2]"},
      {{13, "Clip", "", {"float64[] 1", "[] 0"}, y}, "a bound must be one float64"},
      {{11, "Softmax", "axis=3", {kRow}, y}, "axis 3 is out of range"},
      {{13, "Split", "axis=2", {kRow}, two}, "cannot split a size of 5 into 2 equal parts"},
      {{18, "Split", "axis=2", {kRow}, two}, "cannot split a size of 5 into 2 equal parts"},
      {{18, "Split", "num_outputs=2", {kMatrix, "int64[2] 1 1"}, two}, "but has both"},
      {{18, "Split", "num_outputs=3", {kMatrix}, two}, "num_outputs is 3, but there are 2 outputs"},
      {{13, "Constant", "value_int=1 value_float=1.0", {}, y}, "exactly one of the value attributes"},
      {{13, "Constant", "", {}, y}, "but has 0"},
  };
  for (const auto& [test, message] : cases) expect_refusal(test, message);
}

TEST(ImportOperators, ConvNeedsARankFromSomewhere) {
  const auto conv = [](const std::string& attributes) {
    return OnnxModel().input("x", "[*]").input("w", "[*]").node("y = Conv(x, w) " + attributes).output("y");
  };
  EXPECT_TRUE(near(conv("kernel_shape=[5]").run({kRow, kRow}), tensors({"[1,1,1] 55"})));
  EXPECT_TRUE(fails_as(ErrorKind::kUnsupported, "needs the attribute 'kernel_shape'", [&] { conv("").import(); }));
}

}  // namespace
}  // namespace mxflow::test
