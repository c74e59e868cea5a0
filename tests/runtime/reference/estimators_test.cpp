// The kernels in runtime/devices/reference/estimators.cpp against values worked out from their specifications.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

// The first tree asks whether feature 0 is at most 1, and if not, whether feature 1 is 3 or 5. The second is one leaf.
std::string with_trees(const std::string& rows) {
  return rows +
         " int32[2]{1,-3} int32[2,6]{1,-2,-3,1,1,2,0,-1,0,0,0,0} [3]{1,5,3} int32[4]{0,1,3,4} int32[4]{0,0,1,0} "
         "[4]{10,20,-7,30}";
}

TEST(Reference, Forest) {
  expect_results({
      {"forest targets=3", with_trees("[4,2]{1,0,2,3,nan,nan,2,4}").c_str(), "[4,3]{40,0,0,50,-7,0,50,-7,0,60,0,0}"},
      {"forest targets=2 vote=minimum", with_trees("[2,2]{1,0,2,3}").c_str(), "[2,2]{10,0,20,-7}"},
      {"forest targets=2 vote=maximum", with_trees("[2,2]{1,0,2,3}").c_str(), "[2,2]{30,0,30,-7}"},
  });
  expect_invalid("forest targets=2", with_trees("[1,1]{2}"), "reads feature 1, but a row has 1");
  expect_invalid("forest", with_trees("[1,2]{2,3}"), "names target 1 of 1");
  expect_invalid("forest", "[1,1] int32[1]{0} int32[1,6]{0,0,0,0,0,0} [1] int32[0]{} int32[0]{} [0]{}",
                 "leads to a later one");
}

// Where p[i] / (p[i] + p[j]) is the chance that i beats j, the answer is p.
TEST(Reference, CouplePairs) {
  expect_results(
      {{"couple_pairs", "[1,3,3]{0,0.625,0.714286,0.375,0,0.6,0.285714,0.4,0}", "[1,3]{0.5,0.3,0.2}", 5e-3}});
}

}  // namespace
}  // namespace mxflow::test
