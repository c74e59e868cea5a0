// The kernels in runtime/devices/reference/indexing.cpp against values worked out from their specifications.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

TEST(Reference, GatherElements) {
  expect_results_for(Kind::kAny,
                     {{"gather_elements axis=1", "T[2,2]{0,1,1,0} int32[2,3]{1,1,0,-1,0,1}", "T[2,3]{1,1,0,0,1,0}"}});
  expect_results({
      {"gather_elements", "[3,3] int64[2,2]{2,0,-2,1}", "[2,2]{7,2,4,5}"},
      {"gather_elements axis=-2", "[2,2,3] int64[2,1,2]{1,0,0,1}", "[2,1,2]{4,2,7,11}"},
  });
  expect_invalid("gather_elements", "[3] {0,3}", "index 3 is out of range for a size of 3");
  expect_invalid("gather_elements", "[3] {-4}", "index -4 is out of range");
  expect_invalid("gather_elements", "[0] {0}", "out of range for a size of 0");
}

TEST(Reference, GatherNd) {
  expect_results_for(Kind::kAny, {{"gather_nd", "T[2,3]{0,0,1,1,1,0} int64[2,1]{-1,0}", "T[2,3]{1,1,0,0,0,1}"}});
  expect_results({
      {"gather_nd", "[2,3] {1,-2}", "[]{5}"},
      {"gather_nd", "[2,2,2] int32[2,1,2]{0,1,1,0}", "[2,1,2]{3,4,5,6}"},
      {"gather_nd batch_axes=1", "[2,3] int64[2,2,1]{2,0,1,1}", "[2,2]{3,1,5,5}"},
      {"gather_nd batch_axes=2", "[2,2,2] int64[2,2,1]{1,0,0,1}", "[2,2]{2,3,5,8}"},
      {"gather_nd", "[2] int64[2,0]{}", "[2,2]{1,2,1,2}"},
  });
  expect_invalid("gather_nd", "[2,3] {0,3}", "index 3 is out of range for a size of 3");
}

TEST(Reference, ScatterElements) {
  expect_results({
      {"scatter_elements", "[2,3] int64[1,2]{1,0} [1,2]{8,9}", "[2,3]{1,9,3,8,5,6}"},
      {"scatter_elements axis=1", "int16[1,3] int32[1,2]{-1,2} int16[1,2]{8,9}", "int16[1,3]{1,2,9}"},
      {"scatter_elements update=add", "[2] {1,1} [2]{10,20}", "[2]{1,32}"},
      {"scatter_elements update=add", "uint8[1] {0,0} uint8[2]{200,100}", "uint8[1]{45}"},
      {"scatter_elements update=multiply", "int32[2] {1,1} int32[2]{-3,4}", "int32[2]{1,-24}"},
      {"scatter_elements update=maximum", "[3] {0,0,1,2} [4]{nan,9,7,0}", "[3]{nan,7,3}"},
      {"scatter_elements update=minimum", "[3] {0,0,1,2} [4]{nan,0,-7,9}", "[3]{nan,-7,3}"},
      {"scatter_elements update=add", "bool[3]{1,0,0} {0,1} bool[2]{1,1}", "bool[3]{1,1,0}"},
      {"scatter_elements update=multiply", "bool[2]{1,1} {0,1} bool[2]{0,1}", "bool[2]{0,1}"},
      {"scatter_elements", "[2] int64[0]{} [0]", "[2]{1,2}"},
  });
  expect_invalid("scatter_elements", "[2] {2} [1]", "index 2 is out of range");
}

TEST(Reference, ScatterNd) {
  expect_results_for(Kind::kAny, {{"scatter_nd", "T[2,2]{0,0,0,1} int64[1,1]{1} T[1,2]{1,0}", "T[2,2]{0,0,1,0}"}});
  expect_results({
      {"scatter_nd", "[2,2] {1,-2} []{9}", "[2,2]{1,2,9,4}"},
      {"scatter_nd update=add", "[2,2] int64[2,1]{0,0} [2,2]{10,20,30,40}", "[2,2]{41,62,3,4}"},
      {"scatter_nd batch_axes=1", "[2,3] int64[2,1]{2,0} [2]{8,9}", "[2,3]{1,2,8,9,5,6}"},
  });
  expect_invalid("scatter_nd update=add", "[2,2] {-3} [2]", "index -3 is out of range");
}

TEST(Reference, ScatterNdCombinesBlocksLongerThanARun) {
  std::string doubled = "[1,600]{2";
  for (int number = 2; number <= 600; ++number) doubled += "," + std::to_string(2 * number);
  doubled += "}";
  expect_results({{"scatter_nd update=add", "[1,600] {0} [600]", doubled.c_str()}});
}

TEST(Reference, Find) {
  expect_results({
      {"find", "bool[2,2]{0,1,1,0}", "int64[4,2]{0,1,1,0,0,0,0,0} {2}"},
      {"find", "bool[2,1,2]{0,0,0,1}", "int64[4,3]{1,0,1,0,0,0,0,0,0,0,0,0} {1}"},
      {"find", "bool[2]{0,0}", "int64[2,1]{0,0} {0}"},
      {"find", "bool[]{1}", "int64[1,0]{} {1}"},
      {"find", "bool[2,0]", "int64[0,2]{} {0}"},
  });
}

TEST(Reference, BitCast) {
  expect_results({
      {"bit_cast to=int32", "[2]{1,-2}", "int32[2]{1065353216,-1073741824}"},
      {"bit_cast to=bfloat16", "uint16[]{16256}", "bfloat16[]{1}"},
      {"bit_cast to=bool", "uint8[3]{0,1,2}", "bool[3]{0,1,1}"},
  });
}

TEST(Reference, Require) {
  expect_results({{"require", "[3] bool[2]{1,1}", "[3]{1,2,3}"}, {"require", "[1] bool[0]", "[1]{1}"}});
  expect_invalid("require message=unfit", "[3] bool[2]{1,0}", "unfit");
}

}  // namespace
}  // namespace mxflow::test
