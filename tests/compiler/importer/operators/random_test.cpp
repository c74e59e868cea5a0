// The operators in compiler/importer/operators/random.cpp against values worked out from the specification.
#include <algorithm>
#include <cmath>

#include "tests/compiler/importer/failing_run.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

using Numbers = std::vector<double>;

// Bounds on the share of 20000 samples are over five standard errors.
constexpr double kSlack = 0.02;

// The output "y" of a node, whose input "x" is `fill` broadcast to [2,10000].
Tensors sample(int64_t opset, const std::string& node, const std::string& fill = "[1] 1") {
  OnnxModel model(opset);
  model.input("fill", to_string(dfp::TensorType::of(tensors({fill})[0])))
      .constant("shape", "int64[2] 2 10000")
      .constant("quarter", "[] 0.25")
      .constant("yes", "bool[] 1")
      .node("x = Expand(fill, shape)");
  return model.node(node).output("y").run({fill});
}

Numbers numbers_of(const Tensors& results, const std::string& type) {
  EXPECT_EQ(to_string(dfp::TensorType::of(results[0])), type);
  return dfp::to_doubles(results[0].view());
}

double share_below(std::span<const double> numbers, double bound) {
  const auto count = std::count_if(numbers.begin(), numbers.end(), [&](double number) { return number < bound; });
  return static_cast<double>(count) / static_cast<double>(numbers.size());
}

TEST(ImportRandom, UniformStaysWithinItsBounds) {
  const Numbers unit = numbers_of(sample(8, "y = RandomUniform() shape=[20000] seed=1.0"), "float32[20000]");
  EXPECT_NEAR(share_below(unit, 0.25), 0.25, kSlack);
  const Numbers coarse =
      numbers_of(sample(22, "y = RandomUniformLike(x) dtype=16 low=-2.0 high=6.0 seed=1.0"), "bfloat16[2,10000]");
  EXPECT_EQ(share_below(coarse, -2), 0);
  EXPECT_NEAR(share_below(coarse, 0), 0.25, kSlack);
  EXPECT_EQ(share_below(coarse, 6), 1);
}

TEST(ImportRandom, NormalHasItsMeanAndScale) {
  for (const Numbers& numbers :
       {numbers_of(sample(8, "y = RandomNormal() shape=[20000] dtype=11 mean=3.0 scale=2.0 seed=1.0"),
                   "float64[20000]"),
        numbers_of(sample(8, "y = RandomNormalLike(x) mean=3.0 scale=2.0 seed=1.0", "float16[1] 0"),
                   "float16[2,10000]")}) {
    EXPECT_NEAR(share_below(numbers, 3), 0.5, kSlack);
    EXPECT_NEAR(share_below(numbers, 5), 0.8413, kSlack);
  }
}

TEST(ImportRandom, NodesDifferUnlessTheyShareASeed) {
  const auto agree = [](const std::string& first, const std::string& second) {
    OnnxModel model;
    model.node("a = RandomUniform() shape=[8] " + first).node("b = RandomUniform() shape=[8] " + second);
    const Tensors results = model.output("a").output("b").run();
    return dfp::to_doubles(results[0].view()) == dfp::to_doubles(results[1].view());
  };
  EXPECT_FALSE(agree("", ""));
  EXPECT_FALSE(agree("seed=1.0", "seed=2.0"));
  EXPECT_TRUE(agree("seed=1.0", "seed=1.0"));
}

TEST(ImportRandom, Bernoulli) {
  check({{15, "Bernoulli", "dtype=9", {"float16[3] 0 1 0"}, {"bool[3] 0 1 0"}}});
  const Numbers hits = numbers_of(sample(15, "y = Bernoulli(x) seed=1.0", "[1] 0.125"), "float32[2,10000]");
  EXPECT_NEAR(share_below(hits, 1), 0.875, kSlack);
}

TEST(ImportRandom, Multinomial) {
  check({{7, "Multinomial", "sample_size=2", {"[2,3] -inf 1000 -inf -inf -inf 0"}, {"int32[2,2] 1 1 2 2"}}});
  // The logarithms of 1, 3 and 4.
  const Case test{22, "Multinomial", "sample_size=20000 dtype=7 seed=1.0", {"[1,3] 0 1.0986123 1.3862944"}, {"y"}};
  const Numbers classes = numbers_of(build(test, Form::kFixed).run(test.inputs), "int64[1,20000]");
  EXPECT_NEAR(share_below(classes, 1), 0.125, kSlack);
  EXPECT_NEAR(share_below(classes, 2), 0.5, kSlack);
  EXPECT_EQ(share_below(classes, 3), 1);
  expect_failing_run({7, "Multinomial", "", {"[1,2] nan 0"}, {"y"}}, "gives no distribution");
}

TEST(ImportRandom, DropoutChangesNothingInInference) {
  const std::string x = "[3] 1 nan -inf";
  check({
      {6, "Dropout", "is_test=1 ratio=0.9", {x}, {x}},
      {7, "Dropout", "ratio=0.9", {x}, {x, "[3] 1 1 1"}},
      {10, "Dropout", "", {x}, {x, "bool[3] 1 1 1"}},
      {12, "Dropout", "seed=4", {x, "[] 0.9"}, {x}},
      {13, "Dropout", "", {x, "[] 7", "bool[] 0"}, {x, "bool[3] 1 1 1"}},
      {22, "Dropout", "", {x, "float64[] 0", "bool[] 1"}, {x, "bool[3] 1 1 1"}},
  });
}

TEST(ImportRandom, DropoutScalesWhatItKeepsInTraining) {
  const Numbers y = numbers_of(sample(13, "y = Dropout(x, quarter, yes) seed=1", "[1] 3"), "float32[2,10000]");
  const Numbers mask = numbers_of(sample(13, "z, y = Dropout(x, quarter, yes) seed=1"), "bool[2,10000]");
  EXPECT_NEAR(share_below(mask, 1), 0.25, kSlack);
  for (size_t index = 0; index < y.size(); ++index) ASSERT_NEAR(y[index], 4 * mask[index], 1e-6);

  const Tensors old = OnnxModel(6).input("x", "[]").node("y = Dropout(x)").output("y").run({"[] 3"});
  EXPECT_EQ(std::abs(numbers_of(old, "float32[]")[0] - 3), 3);
  expect_failing_run({13, "Dropout", "", {"[1] 1", "[] 1", "bool[] 1"}, {"y"}}, "the ratio must lie in [0, 1)");
}

TEST(ImportRandom, RefusesOtherTypes) {
  expect_refusal({13, "RandomNormalLike", "", {"int8[1] 1"}, {"y"}}, "floating-point");
  expect_refusal({13, "RandomUniform", "shape=[1] dtype=6 high=9.0", {}, {"y"}}, "floating-point");
  expect_refusal({13, "Multinomial", "dtype=1", {"[1,1] 0"}, {"y"}}, "must be int32 or int64");
}

}  // namespace
}  // namespace mxflow::test
