// The reference kernels of the reductions against values from their definitions.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

TEST(ReferenceReduction, EveryFunction) {
  expect_results_for(Kind::kNumber, {
                                        {"reduce function=sum", "T[2,2,2] {0,2}", "T[2]{14,22}"},
                                        {"reduce function=product keep_dims=1", "T[2,3] {-1}", "T[2,1]{6,120}"},
                                        {"reduce function=sum", "T[2] {}", "T[2]{1,2}"},
                                    });
  expect_results({
      {"reduce function=minimum", "int32[2,2]{4,1,2,3} {0}", "int32[2]{2,1}"},
      {"reduce function=maximum all_if_empty=1", "uint64[2,2]{2,4,1,3} {}", "uint64[]{4}"},
      {"reduce function=sum", "[1000] {0}", "[]{500500}"},
      {"reduce function=sum", "float16[3]{60000,60000,-60000} {0}", "float16[]{60000}"},
      {"reduce function=sum", "int8[2]{100,100} {0}", "int8[]{-56}"},
      {"reduce function=minimum", "[2,2]{nan,1,1,nan} {1}", "[2]{nan,nan}"},
      {"reduce function=maximum", "[3,2]{nan,1,1,nan,-3,-2} {1}", "[3]{nan,nan,-2}"},
      {"reduce function=minimum", "bool[2,2]{1,1,1,0} {1}", "bool[2]{1,0}"},
      {"reduce function=maximum", "bool[2,2]{0,0,1,0} {1}", "bool[2]{0,1}"},
  });
}

TEST(ReferenceReduction, OfNoElements) {
  expect_results({
      {"reduce function=sum", "[2,0] {1}", "[2]{0,0}"},
      {"reduce function=product", "int8[0,2] {0}", "int8[2]{1,1}"},
      {"reduce function=minimum", "float16[0] {0}", "float16[]{inf}"},
      {"reduce function=maximum", "[0] {0}", "[]{-inf}"},
      {"reduce function=minimum", "uint8[0] {0}", "uint8[]{255}"},
      {"reduce function=maximum", "int16[0] {0}", "int16[]{-32768}"},
      {"reduce function=minimum", "bool[0] {0}", "bool[]{1}"},
      {"reduce function=maximum", "bool[0] {0}", "bool[]{0}"},
  });
}

TEST(ReferenceReduction, LogSoftmax) {
  expect_results_for(Kind::kFloat, {
                                       {"softmax log=1", "T[2]", "T[2]{-1.313261687518,-0.313261687518}", 1e-11},
                                       {"softmax log=1 axis=0", "T[2,2]{1024,0,-1024,-inf}", "T[2,2]{0,0,-2048,-inf}"},
                                   });
}

}  // namespace
}  // namespace mxflow::test
