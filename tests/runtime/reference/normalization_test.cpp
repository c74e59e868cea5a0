// The reference kernel of layer_norm against values from its definition.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

TEST(ReferenceNormalization, LayerNorm) {
  expect_results_for(Kind::kFloat, {
                                       {"layer_norm", "T[2,2]{1,5,8,0}", "T[2,2]{-1,1,1,-1}"},
                                       {"layer_norm epsilon=12.0", "T[2]{1,5} T[2]{2,4} T[2]{10,20}", "T[2]{9,22}"},
                                       {"layer_norm", "T[2]{1,5} - T[]{3}", "T[2]{2,4}"},
                                       {"layer_norm axis=0", "T[2,2]{1,1,5,5} T[2]", "T[2,2]{-1,-2,1,2}"},
                                       {"layer_norm", "T[2,2]{1,5,8,0} T[2,1]{2,3} T[2,2]", "T[2,2]{-1,4,6,1}"},
                                       {"layer_norm rms=1 epsilon=3.0", "T[2]{1,5} T[2]", "T[2]{0.25,2.5}"},
                                       {"layer_norm epsilon=1.0", "T[2,1] T[1] T[1]{7}", "T[2,1]{7,7}"},
                                   });
}

TEST(ReferenceNormalization, KeepsTheRangeAndDigitsOfItsStatistics) {
  expect_results({
      {"layer_norm rms=1", "float16[2]{32768,-32768}", "float16[2]{1,-1}"},
      {"layer_norm", "[2]{16777214,16777216}", "[2]{-1,1}"},
  });
}

// With a scale of 0 the result is the bias.
TEST(ReferenceNormalization, ReadsParametersAlongALongLine) {
  std::string counting = "[600]{1";
  for (int number = 2; number <= 600; ++number) counting += "," + std::to_string(number);
  counting += "}";
  expect_results({{"layer_norm", "[600] []{0} [600]", counting.c_str()}});
}

}  // namespace
}  // namespace mxflow::test
