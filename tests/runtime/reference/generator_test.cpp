// The kernels in runtime/devices/reference/generator.cpp. Bounds on statistics are about five standard errors.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/devices/reference/reference.h"
#include "tests/runtime/reference/kernel_check.h"

namespace mxflow::test {
namespace {

using Numbers = std::vector<double>;
constexpr int64_t kSamples = 40000;

Numbers drawn(const std::string& text, runtime::Draw draw = {}, int64_t count = kSamples) {
  const dfp::Op op = parse_op(text);
  const Facts operands = parse_facts("{" + std::to_string(count) + "}");
  const dfp::Fact result{op.infer({pointers(operands)})[0]};
  Tensor tensor(result.type.element, result.type.sizes());
  const std::array inputs{operands[0]->value->view().data};
  const std::array<void*, 1> outputs{tensor.bytes().data()};
  runtime::reference::make_kernel({&op, pointers(operands), {&result}})
      .run({.inputs = inputs, .outputs = outputs, .draw = draw});
  return dfp::to_doubles(tensor.view());
}

double share_below(const Numbers& numbers, double bound) {
  const auto count = std::count_if(numbers.begin(), numbers.end(), [&](double number) { return number < bound; });
  return static_cast<double>(count) / kSamples;
}

double mean_product(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / kSamples;
}

TEST(Reference, Range) {
  expect_results_for(Kind::kNumber, {{"range", "T[]{1} T[]{8} T[]{3}", "T[3]{1,4,7}"}});
  expect_results({
      {"range", "{5} {-2} {-3}", "{5,2,-1}"},
      {"range", "[]{1} []{0} []{-0.25}", "[4]{1,0.75,0.5,0.25}"},
      {"range", "int8[]{-128} int8[]{127} int8[]{100}", "int8[3]{-128,-28,72}"},
      {"range", "float16[]{2048} float16[]{2052} float16[]{1}", "float16[4]{2048,2048,2050,2052}"},
      {"range", "{3} {3} {1}", "int64[0]{}"},
  });
}

TEST(Reference, UniformNumbersFillTheUnitIntervalEvenly) {
  for (const std::string element : {"bfloat16", "float16", "float32", "float64"}) {
    const Numbers numbers = drawn("random seed=1 element=" + element);
    EXPECT_EQ(share_below(numbers, 0), 0) << element;
    EXPECT_EQ(share_below(numbers, 1), 1) << element;
    for (const double bound : {0.125, 0.5, 0.75}) EXPECT_NEAR(share_below(numbers, bound), bound, 0.0125) << element;
  }
}

TEST(Reference, NormalNumbersFollowTheBellCurve) {
  const Numbers numbers = drawn("random distribution=normal seed=1");
  for (const double bound : {-2.0, -1.0, 0.0, 0.5, 2.0}) {
    EXPECT_NEAR(share_below(numbers, bound), std::erfc(-bound / std::sqrt(2.0)) / 2, 0.0125) << bound;
  }
  EXPECT_NEAR(mean_product(numbers, numbers), 1, 0.035);
}

TEST(Reference, RandomNumbersFollowFromTheSeedsAndTheRunAlone) {
  const std::string op = "random distribution=normal seed=1";
  const Numbers numbers = drawn(op);
  EXPECT_EQ(drawn(op), numbers);
  EXPECT_EQ(drawn(op, {}, 3), Numbers(numbers.begin(), numbers.begin() + 3));
  Numbers neighbours = numbers;
  std::rotate(neighbours.begin(), neighbours.begin() + 1, neighbours.end());
  for (const Numbers& other :
       {drawn("random distribution=normal seed=2"), drawn(op, {.seed = 1}), drawn(op, {.number = 1}), neighbours}) {
    EXPECT_NEAR(mean_product(numbers, other), 0, 0.025);
  }
}

}  // namespace
}  // namespace mxflow::test
