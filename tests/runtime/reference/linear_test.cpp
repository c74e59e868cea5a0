// The reference kernels of integer convolution, transposed convolution, col2im and the determinant.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

TEST(Reference, IntegerConvIsExact) {
  expect_results({
      {"conv", "int32[1,1,2]{4097,-3} int32[1,2,1]{4097,2} int32[1]{-2}", "int32[1,1,1]{16785401}"},
      {"conv", "int32[1,1,1]{65536} int32[1,1,1]{32768}", "int32[1,1,1]{-2147483648}"},
  });
}

TEST(Reference, ConvTranspose) {
  expect_results_for(Kind::kFloat,
                     {{"conv_transpose", "T[1,3,1] T[2,1,1]{1,10} T[1]{100}", "T[1,4,1]{101,112,123,130}"}});
  expect_results({
      {"conv_transpose strides=[3] output_padding=[1]", "[1,2,1] [2,1,1]{1,10}", "[1,6,1]{1,10,0,2,20,0}"},
      {"conv_transpose strides=[2] dilations=[2] pads=[1,0]", "[1,2,1] [2,1,1]{1,10}", "[1,4,1]{0,12,0,20}"},
      {"conv_transpose strides=[2] padding=same_upper", "[1,2,1] [3,1,1]{1,10,100}", "[1,4,1]{1,10,102,20}"},
      {"conv_transpose strides=[2] padding=same_lower", "[1,2,1] [3,1,1]{1,10,100}", "[1,4,1]{10,102,20,200}"},
      {"conv_transpose strides=[3] padding=same_lower", "[1,2,1] [1,1,1]", "[1,6,1]{1,0,0,2,0,0}"},
      {"conv_transpose padding=same_lower sizes=[1]", "[1,3,1] [2,1,1]{1,10}", "[1,1,1]{23}"},
      {"conv_transpose groups=2", "[2,1,4] [1,2,4]", "[2,1,4]{11,14,37,44,35,46,77,92}"},
      {"conv_transpose strides=[1,2]", "[1,1,2,1] [2,1,1,1]{1,10}", "[1,2,3,1]{1,0,2,10,0,20}"},
      {"conv_transpose", "[1,2,1,1,1] [1,1,2,1,1]{1,10}", "[1,2,1,2,1]{1,10,2,20}"},
      {"conv_transpose", "[1,0,1] [2,1,1] [1]{5}", "[1,1,1]{5}"},
  });
}

TEST(Reference, Col2Im) {
  expect_results({
      {"col2im", "[1,4,2] {2,3} {2,2}", "[1,1,2,3]{1,5,4,5,13,8}"},
      {"col2im", "int8[1,4,2] {3} {2}", "int8[1,2,3]{1,5,4,5,13,8}"},
      {"col2im", "bool[1,2,2]{0,1,1,1} {3} {2}", "bool[1,1,3]{0,1,1}"},
      {"col2im strides=[2] dilations=[2] pads=[1,0]", "float16[2,2,2] {4} {2}", "float16[2,1,4]{0,5,0,4,0,13,0,8}"},
  });
}

TEST(Reference, Determinant) {
  expect_results_for(Kind::kFloat, {
                                       {"determinant", "T[2,2,2]{0,1,1,0,1,2,2,4}", "T[2]{-1,0}"},
                                       {"determinant", "T[3,3]{0,2,1,4,0,2,2,1,8}", "T[]{-52}"},
                                       {"determinant", "T[2,2]{0,1,nan,1}", "T[]{nan}"},
                                       {"determinant", "T[2,0,0]", "T[2]{1,1}"},
                                   });
  expect_results({{"determinant", "float64[3,3]{1e200,0,0,0,1e200,0,0,0,1e-300}", "float64[]{1e100}", 1e-14}});
}

}  // namespace
}  // namespace mxflow::test
