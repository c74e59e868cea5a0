// The reference kernel that sums a sliding window.
#include <gtest/gtest.h>

#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

TEST(Reference, SumPool) {
  expect_results_for(Kind::kFloat,
                     {{"pool function=sum kernel=[2] strides=[2] ceil_mode=1", "T[1,3,2]", "T[1,2,2]{4,6,5,6}"}});
  expect_results({{"pool function=sum kernel=[2] pads=[2,0] count_padding=1", "[1,2,1]", "[1,3,1]{0,1,3}"}});
}

}  // namespace
}  // namespace mxflow::test
