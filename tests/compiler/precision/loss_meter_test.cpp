// The error over the spread, and top-1 agreement.
#include "compiler/precision/loss_meter.h"

#include <cmath>

#include "tests/support/harness.h"

namespace mxflow::test {
namespace {

using Values = std::vector<double>;

// Of frames with one output, as pairs of its actual and its exact values.
Loss loss_of(const dfp::Ints& shape, const std::vector<std::pair<Values, Values>>& frames,
             ElementType type = ElementType::kFloat32) {
  LossMeter meter(1, 1);
  for (const auto& [got, wanted] : frames) {
    const Tensor actual = dfp::tensor_from_doubles(type, shape, got);
    const Tensor exact = dfp::tensor_from_doubles(type, shape, wanted);
    meter.add({&actual, 1}, {&exact, 1});
  }
  return meter.loss();
}

TEST(LossMeter, EachSampleHasItsOwnOffset) {
  EXPECT_EQ(loss_of({1, 2}, {{{-1.5, 1.5}, {-1, 1}}, {{998.5, 1001.5}, {999, 1001}}}).errors, Values{0.5});
  EXPECT_EQ(loss_of({2, 2}, {{{-1.5, 1.5, 998.5, 1001.5}, {-1, 1, 999, 1001}}}).errors, Values{0.5});
  EXPECT_NEAR(loss_of({1, 2, 2}, {{{99.5, 99.5, 101.5, 101.5}, {99, 99, 101, 101}}}).errors[0], 0.5, 1e-12);
}

TEST(LossMeter, AnOutputWithoutASpreadOfItsOwnStillHasAnError) {
  EXPECT_EQ(loss_of({1, 1}, {{{99.5}, {99}}, {{100.5}, {101}}}).errors, Values{0.5});
  EXPECT_EQ(loss_of({3}, {{{5, 5, 5}, {4, 4, 4}}}).errors, Values{0.25});
  EXPECT_EQ(loss_of({1}, {{{5}, {0}}}).errors, Values{1});
  EXPECT_EQ(loss_of({1}, {{{0}, {0}}}).errors, Values{0});
}

TEST(LossMeter, WhatIsNotFiniteOrOfAnotherShapeIsWhollyWrong) {
  EXPECT_EQ(loss_of({3}, {{{1, 3, -INFINITY}, {1, 3, -INFINITY}}}).errors, Values{0});
  const Loss broken = loss_of({2}, {{{NAN, 1}, {3, 1}}});
  EXPECT_EQ(broken.errors, Values{1});
  EXPECT_EQ(broken.top1.value().kept, 0);
  const Tensor found = floats({1}, {7});
  for (const Values& wanted : {Values{}, Values{50, 52}}) {
    LossMeter meter(1, 1);
    const Tensor exact = floats({std::ssize(wanted)}, wanted);
    meter.add({&found, 1}, {&exact, 1});
    EXPECT_EQ(meter.loss().errors, Values{1});
  }
}

TEST(LossMeter, CountsTheAnswersOfScoresAndOfLabels) {
  const Agreement scores = loss_of({3, 2, 1, 1}, {{{0, 9, 2, 1, 0, 1}, {1, 2, 1, 2, 5, 5}}}).top1.value();
  EXPECT_EQ((std::pair{scores.kept, scores.answers}), (std::pair<size_t, size_t>{2, 3}));
  EXPECT_EQ(loss_of({1}, {{{4}, {4}}, {{4}, {5}}}, ElementType::kInt64).top1.value().share(), 0.5);
  EXPECT_FALSE(loss_of({1, 2, 2}, {{{1, 2, 3, 4}, {1, 2, 3, 4}}}).top1);
  EXPECT_FALSE(loss_of({1, 1}, {{{1}, {1}}}).top1);
}

}  // namespace
}  // namespace mxflow::test
