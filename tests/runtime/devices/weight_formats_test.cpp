// Every row of the table of weight formats, against the reference and against the matrix that it stands for.
#include <numeric>

#include "tests/runtime/devices/cpu_kernels.h"
#include "tests/support/formats.h"

namespace mxflow::runtime::cpu {
namespace {

class WeightFormats : public CpuKernels {};

INSTANTIATE_TEST_SUITE_P(All, WeightFormats, ::testing::ValuesIn(supported_isas()),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST_P(WeightFormats, RunOnTunedKernelsAndAgreeWithTheReference) {
  for (const WeightFormat* row : test::all_formats()) {
    for (int trial = 0; trial < 8 && !HasFailure(); ++trial) {
      const Tensor matrix = test::random_tensor(ElementType::kFloat32, {between(1, 100), channels()}, trial);
      SCOPED_TRACE(format("{} {}", row->name, text_of(matrix.shape())));
      const ir::Graph graph = test::product_in(*row, matrix);
      const Encoded encoded = row->encode(matrix);
      EXPECT_EQ(find_format(encoded.op, encoded.constants[0]->type()), row);
      const Tensors inputs = test::random_inputs(graph, trial, one_of({1, 7, 130}));
      EXPECT_TRUE(test::near(run(graph, inputs, kernels_), test::run(graph, inputs),
                             row->name.ends_with("rounded") ? 0.02 : tolerance_));
      ASSERT_EQ(kernels_.size(), 1);
      EXPECT_FALSE(kernels_[0].starts_with("reference"));
    }
  }
}

// The identity gives the matrix back, times a factor.
TEST(WeightFormat, EncodesTheMatrix) {
  constexpr int64_t kDepth = 40;
  const Tensor matrix = test::random_tensor(ElementType::kFloat32, {kDepth, 50}, 1);
  const std::vector<double> wanted = dfp::to_doubles(matrix.view());
  std::vector<double> identity(kDepth * kDepth);
  for (int64_t row = 0; row < kDepth; ++row) identity[row * (kDepth + 1)] = 1;
  const auto dot = [](const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  for (const WeightFormat* row : test::all_formats()) {
    const ir::Graph graph = test::product_in(*row, matrix);
    Tensors inputs;
    inputs.push_back(dfp::tensor_from_doubles(graph.body().arguments()[0]->type().element, {kDepth, kDepth}, identity));
    const std::vector<double> got = dfp::to_doubles(test::run(graph, inputs, "cpu")[0].view());
    // Four levels, of which one is 0, cannot follow the matrix closely.
    const double least = row->name.starts_with("2-bit") ? 0.9 : 0.99;
    EXPECT_GT(dot(got, wanted) / std::sqrt(dot(got, got) * dot(wanted, wanted)), least) << row->name;
  }
}

}  // namespace
}  // namespace mxflow::runtime::cpu
