// Products by Winograd's inner product against the reference, on any CPU with AVX-512.
#include "runtime/devices/cpu/microkernels/pair_kernels.h"
#include "runtime/devices/cpu/weights/paired_weights.h"
#include "tests/runtime/devices/cpu_kernels.h"

namespace mxflow::runtime::cpu {
namespace {

class Pairs : public KernelTest {
 protected:
  using Filler = std::function<float(int64_t row, int64_t column)>;
  static constexpr int64_t kDepth = 600;
  static constexpr int64_t kColumns = 256;

  void SetUp() override {
    if (pair_kernels_for(supported_isas().back()) == nullptr) GTEST_SKIP() << "this CPU has no AVX-512";
  }
  std::unique_ptr<Device> device() const override {
    return make_device(Isa::kAvx512, may_use_winograd_, level2_cache_bytes(), Arithmetic::kFaster, nullptr, true);
  }

  float normal() { return std::normal_distribution<float>()(random_); }
  static Tensor matrix_of(int64_t rows, int64_t columns, const Filler& fill) {
    Tensor matrix(ElementType::kFloat32, Ints{rows, columns});
    for (int64_t index = 0; index < rows * columns; ++index) {
      matrix.elements<float>()[index] = fill(index / columns, index % columns);
    }
    return matrix;
  }

  // Fills `actual_` and `expected_`, for 12 rows.
  void multiply(const Filler& input, const Filler& weight) {
    const auto graph = std::move(ir::parse(
        single({12, kDepth}, "matmul(%x, %w)", format("%w = constant float32[{},{}] [0]", kDepth, kColumns)))[0]);
    graph->body().nodes().back().set_input(1, graph->add_constant(dfp::share(matrix_of(kDepth, kColumns, weight))));
    Tensors inputs;
    inputs.push_back(matrix_of(12, kDepth, input));
    actual_ = std::move(run(*graph, inputs, kernels_)[0]);
    expected_ = std::move(test::run(*graph, inputs)[0]);
  }

  // The greatest error as a share of the size that each element is expected to have.
  double worst_error(const Filler& size) const {
    double worst = 0;
    for (int64_t index = 0; index < actual_.element_count(); ++index) {
      const double error = actual_.elements<float>()[index] - expected_.elements<float>()[index];
      if (error != 0) worst = std::max(std::abs(error) / size(index / kColumns, index % kColumns), worst);
    }
    return worst;
  }

  bool may_use_winograd_ = true;
  Tensor actual_;
  Tensor expected_;
};

TEST(PairedWeights, AreNotForPlacedZerosOrWeightsOfOneSign) {
  const auto stays_plain = [](int64_t depth, const std::function<bool(int64_t, int64_t)>& is_zero, float low = -1,
                              float high = 2) {
    constexpr int64_t kColumns = 259;
    std::vector<float> matrix(depth * kColumns);
    for (int64_t i = 0; i < std::ssize(matrix); ++i) {
      if (!is_zero(i / kColumns, i % kColumns)) matrix[i] = i % 2 == 0 ? low : high;
    }
    return needs_plain_product(matrix, kColumns);
  };
  const auto nowhere = [](int64_t /*row*/, int64_t /*column*/) { return false; };
  const auto once = [](int64_t row, int64_t column) { return row == 5 && column == 258; };
  EXPECT_FALSE(stays_plain(200, nowhere));
  EXPECT_FALSE(stays_plain(200, [](int64_t /*row*/, int64_t column) { return column == 3; }));
  EXPECT_FALSE(stays_plain(2000, once));
  EXPECT_TRUE(stays_plain(200, once));
  EXPECT_TRUE(stays_plain(2000, [](int64_t row, int64_t /*column*/) { return row == 0; }));
  EXPECT_TRUE(stays_plain(2000, [](int64_t row, int64_t /*column*/) { return row == 9; }));
  EXPECT_TRUE(stays_plain(2000, [](int64_t row, int64_t column) { return row == 9 && column < 8; }));
  EXPECT_TRUE(stays_plain(200, nowhere, 1e-9F, 1));
  EXPECT_TRUE(stays_plain(200, nowhere, -1, -1e-9F));
}

TEST_F(Pairs, OddSizesWithEpilogues) {
  for (int trial = 0; trial < 24 && !HasFailure(); ++trial) {
    const int64_t rows = trial < 11 ? trial + 1 : one_of({23, 49, 170});
    const int64_t depth = trial % 4 == 3 ? between(520, 1100) : 192 + trial;
    const int64_t columns = 256 + one_of({0, 1, 16, 17, 31});
    const std::string weights = format("%w = constant float32[{},{}] random 1", depth, columns);
    const std::string text =
        with_epilogue(format("%x: float32[1,{},{}]", rows, depth), weights, "matmul(%x, %w)", {1, rows, columns});
    check(text, rows < 8 ? "matmul" : "matmul in pairs");
  }
}

TEST_F(Pairs, AnyNumberOfRowsWhereThatIsOpen) {
  const auto graph = std::move(ir::parse(
      "graph (%x: float32[1,?0,200]) { %w = constant float32[200,272] random 1 %y = matmul(%x, %w) yield %y }")[0]);
  for (int64_t rows = 1; rows <= 11; ++rows) {
    const Tensors inputs = test::random_inputs(*graph, 1, rows);
    EXPECT_TRUE(test::near(run(*graph, inputs, kernels_), test::run(*graph, inputs))) << rows;
    EXPECT_EQ(kernels_[0], "matmul in pairs");
  }
}

TEST_F(Pairs, Convolutions) {
  check(single({2, 5, 7, 200}, "conv(%x, %w) {strides = [2,2], pads = [1,0,0,1]}",
               "%w = constant float32[1,1,200,260] random 1"),
        "conv 1x1/2 in pairs");
  check(R"(graph (%a: float32[2,6,6,200], %g: float32[2,1,1,200]) { %w = constant float32[1,1,200,256] random 1
           %x = binary(%a, %g) {function = multiply} %y = conv(%x, %w) yield %y })",
        "gated conv in pairs");
  check(R"(graph (%a: float32[1,8,8,200], %b: float32[1,8,8,360]) { %w = constant float32[1,1,560,256] random 1
           %x = concat(%a, %b) {axis = 3} %y = conv(%x, %w) yield %y })",
        "conv of parts in pairs");
}

// Each row, each column and each channel has a size of its own, and the inputs are positive, as after a ReLU.
TEST_F(Pairs, RoundsAsLittleAsThePlainProductAtAnyScale) {
  const auto of_row = [](int64_t row) { return std::pow(10.0F, static_cast<float>(row - 6)); };
  const auto of_column = [](int64_t column) { return std::pow(10.0F, static_cast<float>(column % 9 - 6)); };
  const auto of_channel = [](int64_t channel) { return std::pow(10.0F, static_cast<float>(channel % 5)); };
  std::array<double, 2> errors{};
  for (const bool is_paired : {false, true}) {
    may_use_winograd_ = is_paired;
    random_.seed(1);
    multiply([&](int64_t row, int64_t channel) { return std::abs(normal()) * of_row(row) * of_channel(channel); },
             [&](int64_t channel, int64_t column) { return normal() * of_column(column) / of_channel(channel); });
    EXPECT_EQ(kernels_[0], is_paired ? "matmul in pairs" : "matmul");
    errors[is_paired ? 1 : 0] =
        worst_error([&](int64_t row, int64_t column) { return of_row(row) * of_column(column); });
  }
  EXPECT_GT(errors[0], 0);
  EXPECT_LT(errors[1], 3 * errors[0]);
}

TEST_F(Pairs, ExtremeRowsAreMultipliedPlainlyAndZerosStayZeros) {
  const std::array<float, 12> sizes{1, 0, 1e-25F, 1e25F, 1, 1, 1, 1, 1, 1, 1, 1};
  multiply(
      [&](int64_t row, int64_t channel) {
        return channel == 550 && row >= 4 && row <= 6 ? std::array{kNan, kInf, -kInf}[row - 4] : normal() * sizes[row];
      },
      [&](int64_t /*channel*/, int64_t column) { return column == 3 ? 0 : normal(); });
  EXPECT_EQ(kernels_[0], "matmul in pairs");
  for (int64_t row = 0; row < 12; ++row) {
    const auto row_of = [&](const Tensor& all) {
      return Tensor({all.type(), Ints{kColumns}, &all.elements<float>()[row * kColumns]});
    };
    EXPECT_TRUE(test::near(row_of(actual_), row_of(expected_))) << row;
  }
  EXPECT_EQ(actual_.elements<float>()[3], 0);
}

TEST_F(Pairs, AreNotForWeightsThatPickOrAreNotFinite) {
  const Filler input = [&](int64_t /*row*/, int64_t channel) { return channel == 0 ? -9999 : normal(); };
  multiply(input, [&](int64_t channel, int64_t column) { return channel > column ? normal() : 0; });
  EXPECT_EQ(kernels_[0], "matmul");
  multiply(input, [&](int64_t channel, int64_t column) { return channel == 0 && column < 9 ? 0 : normal(); });
  EXPECT_EQ(kernels_[0], "matmul");
  multiply(input, [&](int64_t channel, int64_t column) { return channel + column == 5 ? kInf : normal(); });
  EXPECT_EQ(kernels_[0], "matmul");
}

TEST_F(Pairs, ATableOfEmbeddingsStaysPlain) {
  const auto graph = std::move(ir::parse(R"(graph (%x: float32[9,200], %i: int64[1]) {
    %w = constant float32[200,256] random 1 %y = matmul(%x, %w) %e = gather_columns(%i, %w) yield %y, %e })")[0]);
  Tensors inputs = test::random_inputs(*graph);
  inputs[1] = test::ints({1}, {5});
  EXPECT_TRUE(test::near(run(*graph, inputs, kernels_), test::run(*graph, inputs)));
  EXPECT_EQ(kernels_[0], "matmul");
}

}  // namespace
}  // namespace mxflow::runtime::cpu
