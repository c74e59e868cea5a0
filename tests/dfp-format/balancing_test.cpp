// Rounding weights so that their errors cancel.
#include "dfp-format/accelerator/balancing.h"

#include <cmath>

#include "tests/support/harness.h"

namespace mxflow::mxa {
namespace {

TEST(Balancing, NoWindowsErrorsAddUpAndNoWeightStrays) {
  constexpr int64_t kWindows = int64_t{20} * 6;
  const Tensor weights = test::random_tensor(ElementType::kFloat32, {3, 3, 20, 6}, 1);
  const std::vector<float> scales(6, 1.0F / 7);
  const Tensor levels = balanced_levels(weights, scales, 7);
  std::vector<double> sums(kWindows);
  for (int64_t index = 0; index < weights.element_count(); ++index) {
    const float level = levels.elements<float>()[index];
    const double error = level - weights.elements<float>()[index] / scales[0];
    EXPECT_EQ(level, std::clamp(std::rint(level), -7.0F, 7.0F));
    EXPECT_LT(std::abs(error), 1);
    sums[index % kWindows] += error;
  }
  for (const double sum : sums) EXPECT_LT(std::abs(sum), 0.56);
}

TEST(Balancing, LoneWeightsNearATieTakeTurns) {
  const Tensor levels = balanced_levels(test::floats({4, 1}, {2.48, 2.48, 2.48, 2.48}), std::vector{1.0F}, 7);
  EXPECT_EQ(dfp::to_doubles(levels.view()), (std::vector<double>{2, 3, 2, 3}));
}

}  // namespace
}  // namespace mxflow::mxa
