// Estimates for several models at once, and for several modules.
#include "mxflow/estimates.h"

#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

// On two chips. Its layers allow `fps`, and it takes `link_ms` of the link between the chips for each frame.
ModelReport mapped(double fps, double link_ms) {
  return {.estimate = Estimate{2, 600, fps, 1.5, Bottleneck::kLayer, 7, "conv"},
          .links = {{"in", 0, 0.01}, {"between", 0, link_ms}, {"out", 0, 0.01}}};
}

const ProgramReport kFiveModels{{mapped(1000, 0.5), mapped(100, 4), mapped(500, 2), mapped(10, 0), {}}, {{}, {}}};

TEST(Estimates, ModelsKeepTheirSpeedWhileTheLinksHaveRoom) {
  const auto estimates = estimate_together(kFiveModels, std::array<size_t, 3>{1, 4, 0});
  EXPECT_EQ(estimates.at(0)->fps, 100);
  EXPECT_FALSE(estimates.at(1));
  EXPECT_EQ(estimates.at(2)->fps, 1000);
  EXPECT_EQ(estimates.at(2)->bottleneck_name, "conv");
}

TEST(Estimates, AFullLinkSlowsTheModelsThatUseIt) {
  // They would take 0.5 and 1 of each second.
  const auto estimates = estimate_together(kFiveModels, std::array<size_t, 3>{0, 2, 3});
  EXPECT_DOUBLE_EQ(estimates.at(0)->fps, 1000 / 1.5);
  EXPECT_DOUBLE_EQ(estimates.at(1)->fps, 500 / 1.5);
  EXPECT_DOUBLE_EQ(estimates.at(1)->latency_ms, 3);
  EXPECT_EQ(estimates.at(1)->bottleneck, Bottleneck::kChipLink);
  EXPECT_EQ(estimates.at(1)->bottleneck_name, "between");
  EXPECT_EQ(estimates.at(2)->fps, 10);
}

TEST(Estimates, ModulesMultiplyTheRateAndKeepTheLatency) {
  const Estimate estimate = *estimate_together(kFiveModels, std::array<size_t, 1>{0}, 3).at(0);
  EXPECT_EQ(estimate.fps, 3000);
  EXPECT_EQ(estimate.chips, 6);
  EXPECT_EQ(estimate.latency_ms, 1.5);
  EXPECT_TRUE(fails_with("there is no model 5", [] { estimate_together(kFiveModels, std::array<size_t, 1>{5}); }));
  EXPECT_TRUE(fails_with("1 or more", [] { estimate_together(kFiveModels, {}, 0); }));
}

}  // namespace
}  // namespace mxflow::test
