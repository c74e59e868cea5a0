// The three ways to find a range.
#include "compiler/precision/ranges.h"

#include <gtest/gtest.h>

#include <random>

namespace mxflow::precision {
namespace {

RangeFinder finder_of(const std::vector<float>& values) {
  RangeFinder finder;
  finder.widen(values);
  finder.count(values);
  return finder;
}

TEST(Ranges, OnlyMinMaxKeepsALoneOutlier) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(400'000);
  for (float& value : values) value = std::max(normal(random), 0.0F);
  values[7] = 30;
  const RangeFinder finder = finder_of(values);
  EXPECT_EQ(finder.range(RangeMethod::kMinMax).high, 30);
  for (const RangeMethod method : {RangeMethod::kPercentile, RangeMethod::kEntropy}) {
    EXPECT_EQ(finder.range(method).low, 0);
    EXPECT_NEAR(finder.range(method).high, 5, 2);
  }
}

TEST(Ranges, HoldZeroAndAllOfAnEvenSpread) {
  std::vector<float> values(50'000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = -3 - static_cast<float>(i) / 1e4F;
  for (const RangeMethod method : {RangeMethod::kMinMax, RangeMethod::kPercentile, RangeMethod::kEntropy}) {
    EXPECT_NEAR(finder_of(values).range(method).low, -8, 0.1);
    EXPECT_EQ(finder_of(values).range(method).high, 0);
  }
}

TEST(Ranges, ATailGetsRoomAndABoundDoesNot) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(1'000'000);
  for (float& value : values) value = std::max(normal(random), -2.0F);
  const Range range = finder_of(values).range(RangeMethod::kPercentile);
  EXPECT_EQ(range.low, -2);
  EXPECT_NEAR(range.high, 1.25 * 4.26, 0.3);
}

TEST(Ranges, NeedFiniteValuesThatDiffer) {
  const float nan = std::numeric_limits<float>::quiet_NaN();
  for (const std::vector<float>& values : {std::vector<float>{}, {2, 2}, {1, nan, 2}, {-3e38F, 3e38F}, {0, 1e-40F}}) {
    EXPECT_NE(finder_of(values).fault(), "");
  }
  EXPECT_EQ(finder_of({1, 2}).fault(), "");
}

}  // namespace
}  // namespace mxflow::precision
