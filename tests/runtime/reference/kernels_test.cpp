// Every reference kernel against values worked out from its specification. A `T` stands for each element type.
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/reference.h"
#include "runtime/devices/reference/resize_taps.h"
#include "tests/runtime/reference/kernel_check.h"
#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

using runtime::reference::evaluate;

TEST(Reference, HasAKernelForEveryOperatorWithoutRegions) {
  for (const dfp::Signature* signature : dfp::all_signatures()) {
    EXPECT_EQ(runtime::reference::find_factory(signature->name) != nullptr, signature->regions == 0) << signature->name;
  }
}

TEST(Reference, GivesEmptyResultsAndTheRulesErrors) {
  expect_results({
      {"binary", "[0,3] [3]", "[0,3]{}"},
      {"softmax", "[2,0]", "[2,0]{}"},
      {"slice", "[3] {2} {1}", "[0]{}"},
      {"resize mode=linear antialias=1", "[3] - - {0}", "[0]{}"},
  });
  expect_invalid("binary", "[2] [3]", "do not broadcast");
  expect_invalid("binary", "[2] -", "lacks its operand 1");
}

TEST(Reference, Unary) {
  expect_results_for(Kind::kFloat,
                     {
                         {"unary function=clamp beta=6.0", "T[6]{-1,0.5,7,inf,-inf,nan}", "T[6]{0,0.5,6,6,0,nan}"},
                         {"unary function=clamp alpha=3.0 beta=2.0", "T[2]{0,5}", "T[2]{2,2}"},
                         {"unary function=sqrt", "T[3]{9,0.25,-1}", "T[3]{3,0.5,nan}"},
                         {"unary function=sqrt", "T[]{2}", "T[]{1.4142135623730951}"},
                         {"unary function=exp", "T[4]{0,1,-inf,1000}", "T[4]{1,2.718281828459045,0,inf}", 1e-15},
                         {"unary function=sigmoid", "T[4]{0,1,-1000,inf}", "T[4]{0.5,0.7310585786300049,0,1}", 1e-15},
                         {"unary function=silu", "T[4]{0,2,-1000,nan}", "T[4]{0,1.7615941559557646,0,nan}", 1e-15},
                     });
}

TEST(Reference, Binary) {
  expect_results_for(Kind::kNumber,
                     {
                         {"binary function=add", "T[2,3] T[3]{10,20,30}", "T[2,3]{11,22,33,14,25,36}"},
                         {"binary function=subtract", "T[2,1]{10,20} T[3]", "T[2,3]{9,8,7,19,18,17}"},
                         {"binary function=multiply", "T[2,1,2] T[2,1]{1,10}", "T[2,2,2]{1,2,10,20,3,4,30,40}"},
                         {"binary function=divide", "T[]{12} T[4]", "T[4]{12,6,4,3}"},
                         {"binary function=minimum", "T[3] T[]{2}", "T[3]{1,2,2}"},
                         {"binary function=maximum", "T[]{3} T[]{2}", "T[]{3}"},
                     });
  expect_results({
      {"binary function=minimum", "[3]{nan,1,-inf} [3]{1,nan,0}", "[3]{nan,nan,-inf}"},
      {"binary function=maximum", "[3]{nan,1,inf} [3]{1,nan,0}", "[3]{nan,nan,inf}"},
      {"binary function=divide", "[3]{1,-1,0} []{0}", "[3]{inf,-inf,nan}"},
      {"binary function=add", "[2]{1,3} []{16777216}", "[2]{16777216,16777220}"},
      {"binary function=multiply", "float16[]{300} float16[]{300}", "float16[]{inf}"},
  });
}

TEST(Reference, IntegersWrapAndDivideTowardZero) {
  expect_results({
      {"binary function=add", "int8[2]{127,-128} int8[2]{1,-1}", "int8[2]{-128,127}"},
      {"binary function=add", "{9223372036854775807,9007199254740992} {1}", "{-9223372036854775808,9007199254740993}"},
      {"binary function=subtract", "uint8[]{1} uint8[]{2}", "uint8[]{255}"},
      {"binary function=multiply", "{4611686018427387905} {4}", "{4}"},
      {"binary function=divide", "{7,-7,7,-9223372036854775808} {2,2,-1,-1}", "{3,-3,-7,-9223372036854775808}"},
      {"binary function=divide", "int32[]{-2147483648} int32[]{-1}", "int32[]{-2147483648}"},
      {"binary function=divide", "uint64[]{5} uint64[]{18446744073709551615}", "uint64[]{0}"},
      {"binary function=maximum", "uint64[]{5} uint64[]{18446744073709551615}", "uint64[]{18446744073709551615}"},
      {"binary function=minimum", "int16[]{5} int16[]{-1}", "int16[]{-1}"},
  });
  expect_invalid("binary function=divide", "{1,2} {1,0}", "divided by zero");
  expect_invalid("binary function=divide", "uint8[]{1} uint8[]{0}", "divided by zero");
}

TEST(Reference, Cast) {
  expect_results_for(Kind::kAny, {
                                     {"cast to=T", "[2]{0,1}", "T[2]{0,1}"},
                                     {"cast to=T", "{0,1}", "T[2]{0,1}"},
                                     {"cast to=T", "bool[2]{0,1}", "T[2]{0,1}"},
                                     {"cast to=float64", "T[2]{0,1}", "float64[2]{0,1}"},
                                 });
  expect_results({
      {"cast to=int8", "[6]{1.9,-1.9,300,-300,nan,inf}", "int8[6]{1,-1,127,-128,0,127}"},
      {"cast to=int8 wraps=1", "[6]{1.9,-1.9,300,-300,nan,inf}", "int8[6]{1,-1,44,-44,0,0}"},
      {"cast to=int64", "[2]{1e30,-1e30}", "{9223372036854775807,-9223372036854775808}"},
      {"cast to=uint8", "{257,-1}", "uint8[2]{1,255}"},
      {"cast to=bool", "[4]{0.25,-0,nan,-3}", "bool[4]{1,0,1,1}"},
      {"cast to=bool", "{256}", "bool[1]{1}"},
      {"cast to=float32", "uint64[]{18446744073709551615}", "[]{18446744073709551616}"},
      // Through double, these would round to a tie first, and then down.
      {"cast to=float32", "{1152921573326323713}", "[1]{1152921642045800448}"},
      {"cast to=bfloat16", "{1157425104234217473}", "bfloat16[1]{1161928703861587968}"},
      {"cast to=float16", "[2]{2049,70000}", "float16[2]{2048,inf}"},
  });
}

TEST(Reference, MatMul) {
  expect_results_for(Kind::kNumber, {
                                        {"matmul", "T[2,3] T[3,2]", "T[2,2]{22,28,49,64}"},
                                        {"matmul", "T[3] T[3]", "T[]{14}"},
                                        {"matmul", "T[2] T[2,2,2]", "T[2,2]{7,10,19,22}"},
                                        {"matmul", "T[2,2,2] T[2]", "T[2,2]{5,11,17,23}"},
                                        {"matmul", "T[2,1,1,2] T[3,2,1]", "T[2,3,1,1]{5,11,17,11,25,39}"},
                                        {"matmul", "T[2,0] T[0,2]", "T[2,2]{0,0,0,0}"},
                                    });
  expect_results({
      {"matmul", "int8[2]{-100,3} int8[2]{2,-1}", "int8[]{53}"},
      {"matmul", "{4611686018427387904,-1} {4,9007199254740993}", "int64[]{-9007199254740993}"},
      {"matmul", "[3]{1e8,1,-1e8} [3]{1,1,1}", "[]{1}"},
  });
}

TEST(Reference, Conv) {
  expect_results_for(Kind::kNumber, {{"conv", "T[1,3,3,1] T[2,2,1,1] T[1]{10}", "T[1,2,2,1]{47,57,77,87}"}});
  expect_results({
      {"conv", "[2,1,2] [1,2,3]", "[2,1,3]{9,12,15,19,26,33}"},
      {"conv pads=[1,2]", "[1,3,1] [2,1,1]{10,1}", "[1,5,1]{1,12,23,30,0}"},
      {"conv strides=[2] dilations=[2] pads=[1,0]", "[1,6,1] [2,1,1]{10,1}", "[1,3,1]{2,24,46}"},
      {"conv padding=same_upper", "[1,3,1] [2,1,1]{10,1}", "[1,3,1]{12,23,30}"},
      {"conv padding=same_lower", "[1,3,1] [2,1,1]{10,1}", "[1,3,1]{1,12,23}"},
      {"conv pads=[0,1,1,0]", "[1,2,2,1] [2,2,1,1]{1000,100,10,1}", "[1,2,2,1]{103,1234,300,3400}"},
      {"conv groups=2", "[1,1,4] [1,2,4]", "[1,1,4]{11,14,37,44}"},
      {"conv groups=2", "[1,2,2] [2,1,2]", "[1,1,2]{10,20}"},
      {"conv", "[1,2,2,2,1] [2,1,2,1,1]{1000,100,10,1}", "[1,1,2,1,1]{1256,3478}"},
      {"conv", "[1,2,0] [1,0,2] [2]", "[1,2,2]{1,2,1,2}"},
      {"conv pads=[1,0]", "[1,0,1] [1,1,1] [1]{5}", "[1,1,1]{5}"},
  });
}

TEST(Reference, MaxPool) {
  expect_results_for(Kind::kNumber, {
                                        {"pool kernel=[2,2]", "T[1,3,3,1]", "T[1,2,2,1]{5,6,8,9}"},
                                        {"pool_indices kernel=[2,2]", "T[1,3,3,1]", "int64[1,2,2,1]{4,5,7,8}"},
                                    });
  expect_results({
      {"pool kernel=[2] strides=[2]", "[1,1,1]{-3}", "[1,1,1]{-3}"},
      {"pool function=average kernel=[7] strides=[7]", "[1,3,1]", "[1,1,1]{2}"},
      {"pool kernel=[2] pads=[1,1]", "[1,2,2]{-1,-4,-3,-2}", "[1,3,2]{-1,-4,-1,-2,-3,-2}"},
      {"pool kernel=[2] strides=[2] ceil_mode=1", "[1,5,1]", "[1,3,1]{2,4,5}"},
      {"pool kernel=[2] dilations=[2]", "[1,4,1]{1,9,2,3}", "[1,2,1]{2,9}"},
      {"pool kernel=[2]", "[1,5,1]{1,nan,2,-inf,-inf}", "[1,4,1]{nan,nan,2,-inf}"},
      {"pool kernel=[2]", "int64[1,2,1]{9007199254740992,9007199254740993}", "int64[1,1,1]{9007199254740993}"},
      {"pool kernel=[1073741824] padding=same_upper", "[1,2,1]", "[1,2,1]{2,2}"},
      {"pool kernel=[1] pads=[1,0]", "float16[1,1,1]", "float16[1,2,1]{-65504,1}"},
      {"pool kernel=[1] pads=[1,0]", "[1,0,1]", "[1,1,1]{-3.4028234663852886e38}"},
      {"pool kernel=[1] pads=[1,0]", "int64[1,1,1]", "int64[1,2,1]{-9223372036854775808,1}"},
      {"pool kernel=[1] pads=[1,0]", "uint8[1,1,1]", "uint8[1,2,1]{0,1}"},
      {"pool_indices kernel=[2] pads=[2,0]", "[1,4,1]{7,7,nan,nan}", "int64[1,5,1]{-1,0,0,2,2}"},
      {"pool_indices kernel=[2]", "[2,2,2]", "int64[2,1,2]{1,3,5,7}"},
      {"pool_indices kernel=[2,3]", "[1,2,3,1]{0,0,9,0,0,0}", "int64[1,1,1,1]{2}"},
      {"pool_indices kernel=[2,3] column_major=1", "[1,2,3,1]{0,0,9,0,0,0}", "int64[1,1,1,1]{4}"},
  });
}

TEST(Reference, AveragePool) {
  expect_results_for(Kind::kFloat, {{"pool function=average kernel=[2,2]", "T[1,2,2,2]", "T[1,1,1,2]{4,5}"}});
  expect_results({
      {"pool function=average kernel=[2] pads=[2,1]", "[1,2,1]", "[1,4,1]{0,1,1.5,2}"},
      {"pool function=average kernel=[2] pads=[2,1] count_padding=1", "[1,2,1]", "[1,4,1]{0,0.5,1.5,1}"},
      {"pool function=average kernel=[3] strides=[3] pads=[0,1] ceil_mode=1 count_padding=1", "[1,4,1]",
       "[1,2,1]{2,2}"},
      {"pool function=average kernel=[2] padding=same_upper count_padding=1", "[1,2,1]", "[1,2,1]{1.5,1}"},
  });
}

TEST(Reference, Mean) {
  expect_results_for(Kind::kNumber, {
                                        {"reduce", "T[2,3] {-1}", "T[2]{2,5}"},
                                        {"reduce keep_dims=1", "T[3,2] {0}", "T[1,2]{3,4}"},
                                        {"reduce", "T[3,2,3] {2,0}", "T[2]{8,11}"},
                                        {"reduce", "T[2] {}", "T[2]{1,2}"},
                                        {"reduce all_if_empty=1", "T[3,3] {}", "T[]{5}"},
                                        {"reduce all_if_empty=1", "T[]{7} {}", "T[]{7}"},
                                    });
  expect_results({
      {"reduce", "[2,0] {1}", "[2]{nan,nan}"},
      {"reduce", "int32[2,0] {1}", "int32[2]{0,0}"},
      {"reduce", "int8[2,2]{-1,-2,127,126} {1}", "int8[2]{-1,126}"},
      {"reduce", "{9223372036854775807,9223372036854775805} {0}", "int64[]{9223372036854775806}"},
      {"reduce", "uint64[2]{18446744073709551615,1} {0}", "uint64[]{9223372036854775808}"},
      {"reduce", "[601,2] {0}", "[2]{601,602}"},
  });
}

TEST(Reference, Softmax) {
  expect_results_for(Kind::kFloat, {{"softmax", "T[2,2]{1000,1000,0,-inf}", "T[2,2]{0.5,0.5,1,0}"}});
  expect_results({
      {"softmax axis=0", "[2,2]{0,5,1.0986123,5}", "[2,2]{0.25,0.5,0.75,0.5}", 1e-6},
      {"softmax", "[2,2]{1,nan,nan,1}", "[2,2]{nan,nan,nan,nan}"},
      {"softmax", "[2,1]", "[2,1]{1,1}"},
  });
}

// Rows are converted a few hundred elements at a time.
TEST(Reference, HandlesLongRows) {
  constexpr int64_t kLength = 700;
  std::vector<double> counts;
  std::vector<double> squares;
  std::vector<double> table;
  for (int64_t i = 0; i < 2 * kLength; ++i) {
    counts.push_back(i);
    squares.push_back(i * i);
    table.push_back(i % kLength * (i < kLength ? 2 : 3));
  }
  const dfp::TensorPtr x = dfp::share(floats({2, kLength}, counts));
  const dfp::TensorPtr squared = dfp::share(floats({2, kLength}, squares));
  const dfp::TensorPtr column = dfp::share(floats({2, 1}, {2, 3}));
  counts.resize(kLength);
  const dfp::TensorPtr row = dfp::share(floats({1, kLength}, counts));
  EXPECT_TRUE(near(*evaluate(parse_op("binary function=multiply"), std::vector{x, x})[0], *squared, 0));
  EXPECT_TRUE(near(*evaluate(parse_op("unary function=sqrt"), std::vector{squared})[0], *x, 0));
  for (const char* op : {"binary function=multiply", "matmul"}) {
    EXPECT_TRUE(near(*evaluate(parse_op(op), std::vector{column, row})[0], floats({2, kLength}, table), 0)) << op;
  }
}

TEST(Reference, TransposesInTiles) {
  const dfp::Ints shape{70, 5, 9};
  std::vector<double> given(dfp::element_count(shape));
  std::vector<double> moved(given.size());
  for (int64_t index = 0; index < std::ssize(given); ++index) {
    given[index] = moved[(index % 9 * 5 + index / 9 % 5) * 70 + index / 45] = static_cast<double>(index % 127);
  }
  for (const ElementType type : {ElementType::kInt8, ElementType::kInt16, ElementType::kInt32, ElementType::kInt64}) {
    const std::vector operands{dfp::share(dfp::tensor_from_doubles(type, shape, given))};
    EXPECT_TRUE(near(*evaluate(parse_op("transpose"), operands)[0], dfp::tensor_from_doubles(type, {9, 5, 70}, moved)));
  }
}

TEST(Reference, MovesEveryElementType) {
  expect_results_for(Kind::kAny, {
                                     {"transpose", "T[2,3]{1,0,0,4,5,0}", "T[3,2]{1,4,0,5,0,0}"},
                                     {"concat axis=-1", "T[2,1]{1,0} T[2,2]{0,3,4,0}", "T[2,3]{1,0,3,0,4,0}"},
                                     {"split axis=1 parts=2", "T[2,3]{1,0,3,0,4,0}", "T[2,2]{1,0,0,4} T[2,1]{3,0}"},
                                     {"slice", "T[3]{0,2,3} {-1} {-9} - {-1}", "T[3]{3,2,0}"},
                                     {"gather", "T[3]{0,2,3} {2,0}", "T[2]{3,0}"},
                                     {"pad", "T[2]{0,2} {1,2} T[]{7}", "T[5]{7,0,2,7,7}"},
                                     {"expand", "T[2,1]{0,2} {2}", "T[2,2]{0,0,2,2}"},
                                     {"reshape", "T[2,2]{0,2,3,4} {-1}", "T[4]{0,2,3,4}"},
                                     {"flatten axis=0", "T[2]{0,2}", "T[1,2]{0,2}"},
                                     {"unsqueeze", "T[]{2} {0}", "T[1]{2}"},
                                     {"shape start=1", "T[2,3,0]", "{3,0}"},
                                     {"resize", "T[2]{0,2} - [1]{2}", "T[4]{0,0,2,2}"},
                                 });
}

TEST(Reference, StridedCopies) {
  expect_results({
      {"transpose", "[]{3}", "[]{3}"},
      {"transpose permutation=[1,0,2]", "[2,2,2]", "[2,2,2]{1,2,5,6,3,4,7,8}"},
      {"transpose permutation=[2,3,1,0]", "[2,1,2,3]", "[2,3,1,2]{1,7,2,8,3,9,4,10,5,11,6,12}"},
      {"concat", "[0,2] [1,2] [0,2] [2,2]", "[3,2]{1,2,1,2,3,4}"},
      {"split parts=3", "[3] {1,0,2}", "[1]{1} [0]{} [2]{2,3}"},
      {"slice", "[3,4] {1,0} {9,9} - {1,2}", "[2,2]{5,7,9,11}"},
      {"slice", "[2,3] {-1,-1} {-9,-9} {1,0} {-1,-1}", "[2,3]{6,5,4,3,2,1}"},
      {"slice", "[2,3] {1} {-9223372036854775808} {0} {-9223372036854775808}", "[1,3]{4,5,6}"},
      {"expand", "[] {2,2}", "[2,2]{1,1,1,1}"},
      {"expand", "[2,1,2] {2,1}", "[2,2,2]{1,2,1,2,3,4,3,4}"},
  });
}

TEST(Reference, Gather) {
  expect_results({
      {"gather", "[3,2] int32[2,1]{-1,0}", "[2,1,2]{5,6,1,2}"},
      {"gather axis=1", "[2,3] {2,-3}", "[2,2]{3,1,6,4}"},
      {"gather", "[3] int64[]{1}", "[]{2}"},
  });
  expect_invalid("gather", "[3] {0,3}", "index 3 is out of range for a size of 3");
  expect_invalid("gather", "[3] int32[1]{-4}", "index -4 is out of range");
  expect_invalid("gather", "[0] {0}", "index 0 is out of range");
}

TEST(Reference, Pad) {
  expect_results({
      {"pad", "[2,2] {1,0,0,1}", "[3,3]{0,0,0,1,2,0,3,4,0}"},
      {"pad", "[1,2] {1,0} [1]{9} {0}", "[2,2]{9,9,1,2}"},
      {"pad", "[4] {-1,-1}", "[2]{2,3}"},
      {"pad", "[2] {-3,4} []{9}", "[3]{9,9,9}"},
      {"pad", "[2] {4,-3} []{9}", "[3]{9,9,9}"},
      {"pad mode=reflect", "[2,3] {1,-1,0,1}", "[3,3]{5,6,5,2,3,2,5,6,5}"},
      {"pad", "[0,2] {1,0,0,0} []{9}", "[1,2]{9,9}"},
      {"pad", "[] {}", "[]{1}"},
      {"pad mode=edge", "[3] {2,1}", "[6]{1,1,1,2,3,3}"},
      {"pad mode=reflect", "[3] {5,3}", "[11]{2,1,2,3,2,1,2,3,2,1,2}"},
      {"pad mode=reflect", "[1] {1,1}", "[3]{1,1,1}"},
      {"pad mode=wrap", "[3] {4,1}", "[8]{3,1,2,3,1,2,3,1}"},
      {"pad mode=wrap", "[4] {-1,2}", "[5]{2,3,4,2,3}"},
      {"pad mode=reflect", "[4] {2,-2}", "[4]{1,2,1,2}"},
  });
}

TEST(Reference, ResizeNearest) {
  expect_results({
      {"resize", "[2,2] - [2]{1,2}", "[2,4]{1,1,2,2,3,3,4,4}"},
      {"resize axes=[0]", "[2,2] - - {3}", "[3,2]{1,2,1,2,3,4}"},
      {"resize", "[4] - - {2}", "[2]{1,3}"},
      {"resize rounding=round_prefer_ceil", "[4] - - {2}", "[2]{2,4}"},
      {"resize coordinates=asymmetric rounding=floor", "[2] - [1]{2}", "[4]{1,1,2,2}"},
      {"resize coordinates=asymmetric rounding=ceil", "[2] - [1]{2}", "[4]{1,2,2,2}"},
      {"resize coordinates=asymmetric rounding=legacy", "[2] - [1]{1.5}", "[3]{1,1,2}"},
      {"resize coordinates=asymmetric rounding=legacy", "[5] - [1]{0.6}", "[3]{1,3,5}"},
      {"resize coordinates=tf_half_pixel_for_nn rounding=floor", "[4] - - {2}", "[2]{2,4}"},
      {"resize coordinates=tf_half_pixel_for_nn rounding=ceil", "[2] - [1]{1}", "[2]{1,2}"},
      {"resize coordinates=tf_crop_and_resize extrapolation_value=9.0", "[3] [2]{0.5,1.5} - {3}", "[3]{2,3,9}"},
      {"resize coordinates=tf_crop_and_resize extrapolation_value=9.0", "[3] [2]{-3e38,3e38} - {2}", "[2]{9,9}"},
      {"resize aspect_ratio=not_larger", "[2,4] - - {2,2}", "[1,2]{1,3}"},
  });
}

TEST(Reference, ResizeLinear) {
  expect_results_for(Kind::kNumber, {{"resize mode=linear", "T[2]{0,8} - [1]{2}", "T[4]{0,2,6,8}"}});
  expect_results({
      {"resize mode=linear coordinates=asymmetric", "[2] - [1]{2}", "[4]{1,1.5,2,2}"},
      {"resize mode=linear coordinates=align_corners", "[2,2] - - {3,3}", "[3,3]{1,1.5,2,2,2.5,3,3,3.5,4}"},
      {"resize mode=linear coordinates=align_corners", "[4] - [1]{0.6}", "[2]{1,4}"},
      {"resize mode=linear coordinates=align_corners", "[3] - [1]{1.9}", "[5]{1,1.5,2,2.5,3}"},
      {"resize mode=linear coordinates=align_corners", "[4] - - {1}", "[1]{1}"},
      {"resize mode=linear", "[4] - - {1}", "[1]{2.5}"},
      {"resize mode=linear coordinates=pytorch_half_pixel", "[4] - - {1}", "[1]{1}"},
      {"resize mode=linear coordinates=half_pixel_symmetric", "[4] - [1]{0.6}", "[2]{1.6666667,3.3333333}", 1e-6},
      {"resize mode=linear", "[2,4] - - {4,2}", "[4,2]{1.5,3.5,2.5,4.5,4.5,6.5,5.5,7.5}"},
      {"resize mode=linear antialias=1", "[4] - - {2}", "[2]{1.625,3.375}"},
      {"resize mode=linear antialias=1 exclude_outside=1", "[4] - - {2}", "[2]{1.7142857,3.2857143}", 1e-6},
      {"resize mode=linear antialias=1", "[2]{0,8} - [1]{2}", "[4]{0,2,6,8}"},
      {"resize mode=linear coordinates=tf_crop_and_resize", "[5] [2]{0.25,0.5} - {1}", "[1]{2.5}"},
      {"resize mode=linear coordinates=tf_crop_and_resize extrapolation_value=-inf", "[2,2] [4]{0,0.5,2,1} - {3,2}",
       "[3,2]{1.5,2,3.5,4,-inf,-inf}"},
      {"resize mode=linear", "[2,2]{inf,nan,0,8} - [2]{1,2}", "[2,4]{inf,nan,nan,nan,0,2,6,8}"},
      {"resize mode=linear coordinates=align_corners", "[2]{1,inf} - - {3}", "[3]{1,inf,inf}"},
      {"resize mode=linear", "int8[2]{-1,2} - [1]{2}", "int8[4]{-1,0,1,2}"},
      {"resize mode=linear", "int32[2]{2000000001,2000000001} - - {3}", "int32[3]{2000000001,2000000001,2000000001}"},
      {"resize mode=linear", "{9007199254740993} - [1]{1}", "{9007199254740993}"},
  });
}

// Halfway between two inputs, the weights are -3/32, 19/32, 19/32, -3/32; or -1/16, 9/16, ... with a coefficient of
// -0.5.
TEST(Reference, ResizeCubic) {
  expect_results({
      {"resize mode=cubic", "[4]{32,0,0,64} - - {1}", "[1]{-9}"},
      {"resize mode=cubic cubic_coefficient=-0.5", "[4]{16,32,0,0} - - {1}", "[1]{17}"},
      {"resize mode=cubic", "[4]{0,35,0,0} - - {2}", "[2]{20.78125,-3.28125}"},
      {"resize mode=cubic exclude_outside=1", "[4]{0,35,0,0} - - {2}", "[2]{19,-3}", 1e-6},
      {"resize mode=cubic", "uint8[4]{255,255,0,0} - - {2}", "uint8[2]{255,0}"},
      // Stretched over eight taps, the filter weighs the distance 0.25 by 0.87890625, of a total of 2.
      {"resize mode=cubic antialias=1", "[4]{0,2,0,0} - - {2}", "[2]{0.87890625,0.26171875}"},
  });
}

TEST(ResizeTaps, ListsIndicesWeightsAndWhatLiesOutside) {
  using runtime::reference::resize_taps;
  const dfp::Resize linear{.mode = dfp::ResizeMode::kLinear};
  const auto doubled = resize_taps(linear, {.input = 2, .output = 4, .scale = 2});
  EXPECT_EQ(doubled.count, 2);
  EXPECT_EQ(doubled.indices, (dfp::Ints{0, 0, 0, 1, 0, 1, 1, 1}));
  EXPECT_EQ(doubled.weights, (std::vector<float>{0.25, 0.75, 0.75, 0.25, 0.25, 0.75, 0.75, 0.25}));
  EXPECT_TRUE(doubled.outside.empty());

  const auto unchanged = resize_taps(linear, {.input = 2, .output = 2});
  EXPECT_EQ(unchanged.count, 1);
  EXPECT_EQ(unchanged.indices, (dfp::Ints{0, 1}));
  EXPECT_EQ(unchanged.weights, (std::vector<float>{1, 1}));

  const auto cropped = resize_taps({.coordinates = dfp::Coordinates::kTfCropAndResize},
                                   {.input = 3, .output = 3, .roi_start = 0.5, .roi_end = 1.5});
  EXPECT_EQ(cropped.outside, (std::vector<bool>{false, false, true}));
  EXPECT_LT(cropped.indices[2], 3);
}

}  // namespace
}  // namespace mxflow::test
