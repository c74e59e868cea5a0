// The kernels and the promises that only the cpu device has.
#include <bit>
#include <numeric>

#include "tests/runtime/devices/cpu_kernels.h"
#include "tests/support/networks.h"

namespace mxflow::runtime::cpu {
namespace {

INSTANTIATE_TEST_SUITE_P(All, CpuKernels, ::testing::ValuesIn(float_isas()),
                         [](const auto& info) { return std::string(name_of(info.param)); });

TEST_P(CpuKernels, SmallGroups) {
  for (int64_t group = 2; group <= kernels_for(GetParam()).lanes; group *= 2) {
    for (const int64_t width : {3, 7, 8, 14, 15, 31, 300}) {
      const int64_t stride = between(1, 2);
      const int64_t pad = between(0, 3);
      const int64_t outputs = (width + pad - 2) / stride + 1;
      const std::string attributes = format("strides = [1,{}], dilations = [2,1], pads = [2,{},1,1]", stride, pad);
      for (int trial = 0; trial < 3; ++trial) {
        check_conv({{4, width}, {2, 3}, {5, outputs}, attributes}, one_of({2, 5, 9}), group, group, "conv");
      }
    }
    const std::string weights = format("%w = constant float32[3,3,3,{},{}] random 1", group, 6 * group);
    check(single({2, 3, 4, 9, 6 * group}, "conv(%x, %w) {groups = 6, padding = same_upper}", weights),
          "conv 3x3x3 in small groups", 1, {kNan, kInf});
  }
}

// Deep enough for the weights to be taken in chunks: of whole taps, and of parts of one.
TEST_P(CpuKernels, DeepConv) {
  may_use_winograd_ = false;
  input_scale_ = 1.0F / 64;  // Keeps the long sums near the size of the bias and the clamps.
  for (const int64_t inputs : {150, 700, 2500, 2500}) {
    check_conv({{5, 4}, {3, 3}, {5, 4}, "pads = [1,1,1,1]"}, 1, inputs, 21, "conv");
  }
}

TEST_P(CpuKernels, RunsAGroupNodeByNodeWhenNoEpilogueFits) {
  for (const char* steps : {"%r = binary(%c, %per_image)", "%r = binary(%c, %larger)", "%r = binary(%c, %c)",
                            "%r = softmax(%c)", "%r = unary(%per_image) {function = exp}"}) {
    check(format(R"(graph (%x: float32[2,5,4], %per_image: float32[2,1,6], %larger: float32[3,2,5,6]) {{
                      %w = constant float32[1,4,6] random 1
                      %y = fused {{ %c = conv(%x, %w) {} yield %r }}
                      yield %y }})",
                 steps),
          "conv", 2);
  }
}

TEST_P(CpuKernels, FunctionsKeepTheirStatedError) {
  std::vector<double> values{-1e30, -1000, 1000, 1e30};
  for (int step = -11000; step <= 11000; ++step) values.push_back(step * 0.01003);
  for (int power = 1; power < 300; ++power) values.push_back(std::pow(-0.8, power));
  Tensors inputs;
  inputs.push_back(test::floats({std::ssize(values)}, values));
  for (const char* function : {"exp", "sigmoid", "silu", "tanh", "erf", "elu", "softplus", "gelu", "gelu_tanh"}) {
    const auto graph = std::move(
        ir::parse(single(inputs[0].shape(), format("unary(%x) {{function = {}, alpha = 1.0}}", function)))[0]);
    std::vector<std::string> kernels;
    const std::vector<double> got = dfp::to_doubles(run(*graph, inputs, kernels)[0].view());
    const std::vector<double> want = dfp::to_doubles(test::run(*graph, inputs)[0].view());
    for (size_t i = 0; i < want.size(); ++i) {
      if (got[i] == want[i]) continue;
      const double scale = function[0] == 'g' ? std::max(std::abs(values[i]), 0.01) : std::abs(want[i]);
      ASSERT_NEAR(got[i], want[i], scale < 1e-35 ? 1e-35 : 1e-6 * scale) << function << values[i];
    }
  }
}

TEST_P(CpuKernels, CastOfBytes) {
  for (const int64_t size : {1, 7, 16, 33, 20001}) {
    Ints bytes(size);
    for (int64_t& byte : bytes) byte = between(0, 255);
    Tensors inputs;
    inputs.push_back(dfp::tensor_from_ints(ElementType::kUint8, {size}, bytes));
    std::vector<std::string> kernels;
    const Tensors outputs =
        run(*ir::parse(format("graph (%x: uint8[{}]) {{ %y = cast(%x) yield %y }}", size))[0], inputs, kernels);
    EXPECT_EQ(kernels, std::vector<std::string>{"cast"});
    EXPECT_TRUE(test::near(outputs[0], dfp::tensor_from_ints(ElementType::kFloat32, {size}, bytes), 0));
  }
}

TEST_P(CpuKernels, FunctionsAgreeOnInfinitiesAndNan) {
  Tensors inputs;
  inputs.push_back(test::floats({4}, {-kInf, kInf, kNan, 1}));
  for (const char* function : names_of(dfp::UnaryFunction())) {
    const auto graph =
        std::move(ir::parse(single({4}, format("unary(%x) {{function = {}, alpha = 0.5, beta = 2.0}}", function)))[0]);
    EXPECT_TRUE(test::near(run(*graph, inputs, kernels_), test::run(*graph, inputs))) << function;
  }
}

// Every half, and then the floats at and beside the middle between each two.
TEST_P(CpuKernels, CastsOfHalvesAreExact) {
  for (const ElementType type : {ElementType::kFloat16, ElementType::kBfloat16}) {
    const auto cast = [&](Tensor x, ElementType to) {
      const auto graph = std::move(ir::parse(format("graph (%x: {}) {{ %y = cast(%x) {{to = {}}} yield %y }}",
                                                    to_string(dfp::TensorType::of(x)), name_of(to)))[0]);
      Tensors inputs;
      inputs.push_back(std::move(x));
      std::vector<double> got = dfp::to_doubles(run(*graph, inputs, kernels_)[0].view());
      const bool is_tuned = type == ElementType::kBfloat16 || to == ElementType::kFloat32 || GetParam() >= Isa::kAvx2;
      EXPECT_EQ(kernels_[0], is_tuned ? "cast" : "reference cast");
      const auto are_same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
      EXPECT_TRUE(std::ranges::equal(got, dfp::to_doubles(test::run(*graph, inputs)[0].view()), are_same));
      return got;
    };
    Tensor halves(type, Ints{65536 + 3});
    std::iota(halves.elements<uint16_t>().begin(), halves.elements<uint16_t>().end(), 0);
    const std::vector<double> exact = cast(std::move(halves), ElementType::kFloat32);
    std::vector<double> values{65519.99, 65520, -65520, std::numeric_limits<float>::max()};
    for (size_t i = 0; i + 1 < exact.size(); ++i) {
      const auto middle = static_cast<float>((exact[i] + exact[i + 1]) / 2);
      values.insert(values.end(), {std::nextafter(middle, -kInf), middle, std::nextafter(middle, kInf)});
    }
    Tensor floats = test::floats({std::ssize(values)}, values);
    floats.elements<float>().back() = std::bit_cast<float>(0x7fffffffU);
    Tensors inputs;
    inputs.emplace_back(floats.view());
    const auto rounding = std::move(ir::parse(single(floats.shape(), "unary(%x) {function = round_to_half}"))[0]);
    EXPECT_TRUE(test::near(run(*rounding, inputs, kernels_), test::run(*rounding, inputs), 0));
    cast(std::move(floats), type);
  }
}

TEST_P(CpuKernels, Recurrence) {
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const bool is_lstm = trial % 2 == 0;
    const int64_t hidden = trial < 2 ? 200 : channels();
    const int64_t batch = between(1, 7);
    const int64_t steps = between(1, trial < 2 ? 1 : 3);
    check(
        format(
            R"(graph (%x: float32[{0},{1},{3}], %h: float32[{1},{2}], %c: float32[{1},{2}], %p: float32[{4}], %b: float32[{2}]) {{
                      %w = constant float32[{2},{3}] random 1
                      %n = constant int32[{1}] {5}
                      {6} = recurrence(%x, %w, {7}, {8}, {9}) {{cell = {10}, reverse = {11}}}
                      yield {6} }})",
            steps, batch, hidden, (is_lstm ? 4 : 3) * hidden, 3 * hidden, text_of(several(batch, 0, steps)),
            is_lstm ? "%y, %last, %memory" : "%y, %last", one_of({"%n", "_"}), one_of({"%h", "_"}),
            is_lstm ? one_of({"%c, %p", "%c", "_"}) : one_of({"_, _, %b", "_"}), is_lstm ? "lstm" : "gru_reset_after",
            trial / 2 % 2),
        is_lstm ? "lstm" : "gru");
  }
}

TEST_P(CpuKernels, KnownIndices) {
  for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
    const Ints shape{4, 4, channels()};
    check(single(shape, format("gather(%x, %i) {{axis = {}}}", trial % 2),
                 "%i = constant int64[2,3] " + text_of(several(6, -4, 3))),
          "gather");
    const int64_t axes = between(1, 2);
    check(format("graph (%x: float32{}, %u: float32{}) {{ %i = constant int64[5,{}] {} %y = scatter_nd(%x, %i, %u) "
                 "yield %y }}",
                 text_of(shape), text_of(join({5}, {shape.begin() + axes, shape.end()})), axes,
                 text_of(several(5 * axes, -4, 3))),
          "scatter");
  }
}

TEST_P(CpuKernels, RoundsGroupsBitForBit) {
  tolerance_ = 0;
  const char* kernel = GetParam() < Isa::kAvx2 ? "reference" : "round";
  const float infinity = std::numeric_limits<float>::infinity();
  for (int round = 0; round < 40; ++round) {
    input_scale_ = one_of({1.0F, 300.0F, 1e-37F, 3e38F});
    check(single({between(1, 5), between(1, 7), channels()}, "round_groups(%x)"), kernel, 1,
          one_of<std::vector<float>>({{}, {0, -0.0F, 1e4F, 1e-40F}, {infinity, -infinity, kNan}}));
  }
}

TEST(Isa, TheEnvironmentCapsTheChoice) {
  const auto chosen_with = [](const char* setting) {
    const test::ScopedVariable variable("MXFLOW_ISA", setting);
    return chosen_isa();
  };
  EXPECT_EQ(chosen_with("portable"), Isa::kPortable);
  EXPECT_EQ(chosen_with("avx2"), std::min(Isa::kAvx2, supported_isas().back()));
  EXPECT_LE(chosen_with("avx512"), Isa::kAvx512);
  EXPECT_EQ(chosen_with("AVX-512-BF16"), std::min(Isa::kAvx512Bf16, supported_isas().back()));
  EXPECT_EQ(chosen_with("amx"), supported_isas().back());
  EXPECT_EQ(chosen_with(""), supported_isas().back());
  EXPECT_TRUE(test::fails_with("MXFLOW_ISA is 'sse'", [&] { chosen_with("sse"); }));
}

}  // namespace
}  // namespace mxflow::runtime::cpu
