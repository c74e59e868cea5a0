// Winograd's convolution against the reference, and when it is chosen.
#include <fmt/ranges.h>

#include <set>

#include "tests/runtime/devices/cpu_kernels.h"

namespace mxflow::runtime::cpu {
namespace {

TEST_P(CpuKernels, Winograd) {
  input_scale_ = 1.0F / 8;
  std::set<std::string> seen;
  for (int trial = 0; trial < 70 && !HasFailure(); ++trial) {
    const Ints kernel = one_of<Ints>({{3}, {5}, {7}, {1, 3}, {3, 3}, {3, 3}, {5, 5}, {3, 3, 3}, {2, 3, 3}, {5, 1}});
    const size_t rank = kernel.size();
    Window sliding{.kernel = kernel};
    const Ints dilations = several(rank, 1, one_of({1, 1, 3}));
    Ints pads = several(2 * rank, 0, 2);
    Ints strides(rank, 1);
    strides[0] = rank == 3 || kernel[0] == 1 ? between(1, 2) : 1;
    for (size_t axis = 0; axis < rank; ++axis) {
      const bool is_trivial = axis > 0 && kernel[axis] == 1;
      if (is_trivial) pads[axis] = pads[rank + axis] = 0;
      const bool is_line = rank == 1 || kernel.back() == 1;
      const int64_t wanted = is_trivial        ? 1
                             : is_line         ? between(60, 400)
                             : axis + 2 < rank ? between(1, 4)
                                               : between(6, 15);
      const int64_t spare = pads[axis] + pads[rank + axis] - (kernel[axis] - 1) * dilations[axis] - 1;
      sliding.input.push_back(std::max<int64_t>(1, (wanted - 1) * strides[axis] - spare));
      sliding.output.push_back((sliding.input.back() + spare) / strides[axis] + 1);
    }
    sliding.attributes =
        format("strides = {}, dilations = {}, pads = {}", text_of(strides), text_of(dilations), text_of(pads));
    check_conv(sliding, 1, between(24, 40), between(20, 70), "conv");
    seen.insert(kernels_[0]);
  }
  for (const char* name : {"conv 3x3 winograd 4", "conv 5x5 winograd 2", "conv 3x3x3 winograd 4", "conv 7 winograd 4",
                           "conv 5x1 winograd 6"}) {
    EXPECT_TRUE(seen.contains(name)) << name << " is not among " << ::testing::PrintToString(seen);
  }
}

// A group need not fill its panels or its vectors.
TEST_P(CpuKernels, WinogradInGroups) {
  input_scale_ = 1.0F / 8;
  std::set<std::string> seen;
  for (int trial = 0; trial < 30 && !HasFailure(); ++trial) {
    const Window sliding = one_of<Window>({{{30, 27}, {3, 3}, {30, 27}, "padding = same_upper"},
                                           {{28, 28}, {3, 3}, {24, 24}, "dilations = [2,2]"},
                                           {{4, 16, 16}, {2, 3, 3}, {3, 14, 14}, "strides = [1,1,1]"},
                                           {{600}, {7}, {594}, "strides = [1]"}});
    check_conv(sliding, one_of({2, 3, 7}), one_of({13, 24, 32}), one_of({17, 32, 70}), "conv");
    seen.insert(kernels_[0]);
  }
  for (const char* name : {"conv 3x3 winograd 4", "conv 2x3x3 winograd 4", "conv 7 winograd 4"}) {
    EXPECT_TRUE(seen.contains(name)) << name << " is not among " << ::testing::PrintToString(seen);
  }
}

// Each output is held to its own size, so that a huge one excuses no other.
::testing::AssertionResult agree_one_by_one(const Tensor& actual, const Tensor& expected) {
  const std::vector<double> got = dfp::to_doubles(actual.view());
  const std::vector<double> want = dfp::to_doubles(expected.view());
  for (size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    if (std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= 2e-4 * std::max(std::abs(want[i]), 1.0)) continue;
    return ::testing::AssertionFailure() << "element " << i << " is " << got[i] << ", not " << want[i];
  }
  return ::testing::AssertionSuccess();
}

TEST_P(CpuKernels, WinogradKeepsAnOutlierToTheWindowsThatHoldIt) {
  struct Layer {
    Ints input;
    Ints kernel;
    Ints dilations;
    int64_t groups = 1;
  };
  const std::vector<Layer> layers{
      {{23, 26}, {3, 3}, {1, 1}},          {{25, 24}, {3, 3}, {2, 2}}, {{14, 15}, {5, 5}, {1, 1}},
      {{5, 12, 13}, {3, 3, 3}, {1, 1, 1}}, {{400}, {3}, {1}},          {{400}, {7}, {3}},
      {{24, 28}, {3, 3}, {1, 1}, 3}};
  for (const auto& [input, kernel, dilations, groups] : layers) {
    const auto graph = std::move(ir::parse(format(
        R"(graph (%x: float32{}, %b: float32[{}], %r: float32{}) {{
             %w = constant float32{} random 1
             %y = fused {{ %c = conv(%x, %w, %b) {{padding = same_upper, dilations = {}, groups = {}}}
                          %s = binary(%c, %r)
                          %l = unary(%s) {{function = leaky_relu, alpha = 0.5}}
                          yield %l }}
             yield %y }})",
        text_of(join(join({1}, input), {33 * groups})), 70 * groups, text_of(join(join({1}, input), {70 * groups})),
        text_of(join(kernel, {33, 70 * groups})), text_of(dilations), groups))[0]);
    for (const float outlier : {kNan, kInf, 1e8F, -9999.0F, -3e38F}) {
      SCOPED_TRACE(format("{} with a window of {}", outlier, text_of(kernel)));
      Tensors inputs = test::random_inputs(*graph, random_() % 1000);
      const std::span<float> x = inputs[0].elements<float>();
      for (float& value : x) value /= 8;
      for (const size_t place : {size_t{0}, x.size() / 2 + random_() % 99, x.size() - 1}) x[place] = outlier;
      EXPECT_TRUE(agree_one_by_one(run(*graph, inputs, kernels_)[0], test::run(*graph, inputs)[0]));
      EXPECT_NE(kernels_[0].find("winograd"), std::string::npos) << kernels_[0];
    }
  }
}

TEST_P(CpuKernels, ALargeGroupDoesNotHideAnothersOutlier) {
  const auto graph = std::move(
      ir::parse(single({1, 32, 32, 32}, "conv(%x, %w) {groups = 2}", "%w = constant float32[3,3,16,64] random 1"))[0]);
  Tensors inputs = test::random_inputs(*graph);
  const std::span<float> x = inputs[0].elements<float>();
  for (size_t i = 0; i < x.size(); ++i) x[i] *= i % 32 < 16 ? 1e6F : 0.125F;
  x[(13 * 32 + 13) * 32 + 20] = 5e6F;
  Tensors results = run(*graph, inputs, kernels_);
  results.push_back(std::move(test::run(*graph, inputs)[0]));
  for (Tensor& result : results) {
    for (int64_t pixel = 0; pixel < result.element_count() / 64; ++pixel)
      std::fill_n(&result.elements<float>()[pixel * 64], 32, 0.0F);
  }
  EXPECT_TRUE(agree_one_by_one(results[0], results[1]));
  EXPECT_EQ(kernels_[0], "conv 3x3 winograd 4");
}

class WinogradWeights : public CpuKernels {
 protected:
  // The two functions change each weight and each input. The weights are positive, so that no large terms cancel.
  void check_with(const std::function<float(float weight, size_t tap, size_t channel, size_t filter)>& weigh,
                  const std::function<float(float input, size_t y, size_t x, size_t channel)>& feed) {
    Tensor weights = test::random_tensor(ElementType::kFloat32, {3, 3, 32, 32}, 1);
    const std::span<float> w = weights.elements<float>();
    for (size_t i = 0; i < w.size(); ++i) w[i] = weigh(std::abs(w[i]) / 10, i / 1024, i / 32 % 32, i % 32);
    const auto graph = std::move(ir::parse(format(
        "graph (%x: float32[1,24,120,32]) {{ %w = constant float32[3,3,32,32] [{:e}] %y = conv(%x, %w) yield %y }}",
        fmt::join(w, ", ")))[0]);
    Tensors inputs = test::random_inputs(*graph);
    const std::span<float> x = inputs[0].elements<float>();
    for (size_t i = 0; i < x.size(); ++i) x[i] = feed(x[i], i / 32 / 120, i / 32 % 120, i % 32);
    EXPECT_TRUE(agree_one_by_one(run(*graph, inputs, kernels_)[0], test::run(*graph, inputs)[0]));
    EXPECT_EQ(kernels_[0], "conv 3x3 winograd 4");
  }
};

INSTANTIATE_TEST_SUITE_P(All, WinogradWeights, ::testing::ValuesIn(float_isas()));

TEST_P(WinogradWeights, ARegionWithoutDataShowsBesideAChannelThatIsHugeThroughout) {
  check_with([](float weight, size_t, size_t channel, size_t) { return channel == 0 ? weight * 1e-7F : weight; },
             [](float input, size_t y, size_t x, size_t channel) {
               return channel == 0 || (channel == 1 && y < 14 && x < 106) ? 1e7F : input;
             });
}

TEST_P(WinogradWeights, AnOutlierShowsInAChannelThatOnlyASmallFilterReads) {
  check_with(
      [](float weight, size_t, size_t channel, size_t filter) {
        return filter == 0 ? weight : channel == 0 ? 0 : weight * 1e5F;
      },
      [](float input, size_t y, size_t x, size_t channel) {
        return channel == 0 && y == 9 && x == 9 ? 1e6F : std::abs(input);
      });
}

// Every window holds an outlier, but the mask hides it from a third of them.
TEST_P(WinogradWeights, AMaskedTapHidesItsInput) {
  check_with([](float weight, size_t tap, size_t, size_t) { return tap < 5 ? weight : 0; },
             [](float input, size_t y, size_t, size_t) { return y % 3 == 2 ? 1e8F : input; });
}

std::string square_conv(const std::string& size, int channels) {
  return format(
      "graph (%x: float32[1,{0},{0},{1}]) {{ %w = constant float32[3,3,{1},{1}] random 1 %y = conv(%x, %w) {{pads = "
      "[1,1,1,1]}} yield %y }}",
      size, channels);
}

TEST_P(CpuKernels, WinogradTakesSmallerTilesOrNoneWhereWeightsDominate) {
  if (kernels_for(GetParam()).lanes == 1) GTEST_SKIP() << "scalar arithmetic is slower than any memory";
  check(square_conv("24", 64), "conv 3x3 winograd 4");
  check(square_conv("10", 128), "conv 3x3 winograd 2");
  check(square_conv("2", 64), "conv 3x3");
  EXPECT_EQ(kernels_[0], "conv 3x3");
}

TEST_P(CpuKernels, WinogradCanBeTurnedOff) {
  may_use_winograd_ = false;
  check(square_conv("16", 32), "conv 3x3");
  EXPECT_EQ(kernels_[0], "conv 3x3");
}

TEST_P(CpuKernels, WinogradIsChosenForEachSizeThatIsOpen) {
  const auto graph = std::move(ir::parse(square_conv("?0", 32))[0]);
  const auto stream = std::move(make_device(GetParam())->prepare(*graph)->open_streams(1, 2)[0]);
  std::set<std::string> seen;
  stream->observe([&](const LayerRun& layer_run) { seen.insert(layer_run.layer.kernel); });
  for (const int64_t size : {1, 24, 2, 23}) {
    const Tensors inputs = test::random_inputs(*graph, 1, size);
    Tensors outputs;
    stream->run(test::views(inputs), outputs);
    EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs)));
  }
  EXPECT_TRUE(seen.contains("conv 3x3") && seen.contains("conv 3x3 winograd 4"));
}

}  // namespace
}  // namespace mxflow::runtime::cpu
