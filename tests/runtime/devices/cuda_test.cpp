// What only the cuda device has: NVIDIA's libraries and their precisions, and frames that are replayed.
#include "runtime/devices/gpu/command_queue.h"
#include "runtime/engine/run/executor.h"
#include "tests/runtime/devices/gpu_kernels.h"

namespace mxflow::runtime::gpu {
namespace {

class CudaKernels : public GpuKernels {
 protected:
  // How far the output is from the reference's, as a share of its greatest magnitude.
  double error_of(const std::string& text) {
    const auto graph = std::move(ir::parse(text)[0]);
    const Tensors inputs = test::random_inputs(*graph);
    const Tensors actual = run(*graph, inputs, kernels_);
    const Tensors expected = test::run(*graph, inputs);
    double error = 0;
    double peak = 0;
    for (int64_t index = 0; index < expected[0].element_count(); ++index) {
      const float right = expected[0].elements<float>()[index];
      error = std::max<double>(std::abs(actual[0].elements<float>()[index] - right), error);
      peak = std::max<double>(std::abs(right), peak);
    }
    return error / peak;
  }
};

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(CudaKernels);
INSTANTIATE_TEST_SUITE_P(All, CudaKernels,
                         ::testing::ValuesIn(test::has_cuda() ? std::vector{Kind::kCuda} : std::vector<Kind>()),
                         [](const auto& info) { return name_of(info.param); });

// A residual block's last layer.
std::string block_with(const std::string& weights, const std::string& product) {
  return format(R"(graph (%x: float32[1,32,32,64], %r: float32[1,32,32,64]) {{
    %w = constant float32{} random 1 %b = constant float32[64] random 2
    %y = fused {{ %p = {} %s = binary(%r, %p) %a = unary(%s) {{alpha = 0.0, beta = inf}} yield %a }} yield %y }})",
                weights, product);
}

TEST_P(CudaKernels, FactorsAreRoundedOnlyWhenAskedFor) {
  for (const auto& [text, name] :
       {std::pair{block_with("[3,3,64,64]", "conv(%x, %w, %b) {pads = [1,1,1,1]}"), "conv 3x3"},
        {block_with("[1,1,64,64]", "conv(%x, %w, %b)"), "conv 1x1"},
        {block_with("[64,64]", "matmul(%x, %w)"), "matmul"}}) {
    for (const std::string precision : {"", "tf32 ", "half "}) {
      SCOPED_TRACE(precision + name);
      settings_ = {.uses_half = precision == "half ", .uses_tf32 = precision == "tf32 "};
      const double error = error_of(text);
      EXPECT_EQ(kernels_, std::vector{precision + name + ", by library"});
      EXPECT_LT(error, precision.empty() ? 5e-6 : 3e-3);
      EXPECT_GE(error, precision.empty() ? 0 : 1e-5);
    }
  }
}

TEST_P(CudaKernels, ConvolutionsInEachPrecision) {
  tolerance_ = 1e-2;
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    settings_ = {.uses_half = trial % 2 == 0, .uses_tf32 = trial % 3 == 0};
    const int64_t groups = one_of({1, 1, 2});
    check_conv(window(one_of({1, 2, 3}), 3, 9), groups, one_of({3, 8, 16}), channels(), "");
    check_conv({{3, 4}, {3, 2}, {7, 11}, "strides = [2,3]"}, groups, one_of({3, 8}), channels(), "", "conv_transpose");
  }
}

TEST_P(CudaKernels, AttentionInHalf) {
  settings_.uses_half = true;
  tolerance_ = 5e-3;
  const auto attention = [](const std::string& attributes) {
    return format(
        "graph (%q: float32[2,40,4,64], %k: float32[2,72,2,64], %v: float32[2,72,2,64]) {{ "
        "%y = attention(%q, %k, %v) {{divides_by_root = 1{}}} yield %y }}",
        attributes);
  };
  check(attention(""), "half attention, by library");
  check(attention(", causal = 1"), "attention");
  check("graph (%q: float32[?0,40,4,64]) { %y = attention(%q, %q, %q) yield %y }", "attention");
}

// A capture that fails is no error, so only this tells that the libraries allow it.
TEST_P(CudaKernels, LibrariesAreReplayedInAGraph) {
  for (const bool is_half : {false, true}) {
    const auto graph = std::move(ir::parse(R"(graph (%x: float32[1,32,32,64]) {
      %w = constant float32[3,3,64,64] random 1 %m = constant float32[64,64] random 2
      %c = conv(%x, %w) %p = matmul(%c, %m) %y = attention(%p, %p, %p) yield %y })")[0]);
    const auto schedule = test_device(Kind::kCuda, {.uses_half = is_half})->prepare(*graph)->schedule();
    Executor executor(schedule, 1);
    const Tensors inputs = test::random_inputs(*graph);
    Tensors outputs;
    for (int frame = 0; frame < 4; ++frame) executor.run(test::views(inputs), outputs);
    EXPECT_GE(static_cast<const CommandQueue*>(executor.queue())->commands().replays(), 2) << is_half;
  }
}

TEST_P(CudaKernels, ReplayedFramesSeeNewInputsAndShapes) {
  const auto graph = std::move(ir::parse(R"(graph (%x: float32[?0,6,6,8]) {
    %w = constant float32[3,3,8,8] random 1 %m = constant float32[8,5] random 2
    %c = conv(%x, %w) %p = matmul(%c, %m) %y = softmax(%p) yield %y })")[0]);
  const auto stream = std::move(device()->prepare(*graph)->open_streams(1, 1)[0]);
  Tensors outputs;
  uint32_t seed = 0;
  for (const int64_t batch : {1, 1, 1, 2, 1, 2, 2, 300, 1, 1, 1, 300, 300}) {
    const Tensors inputs = test::random_inputs(*graph, ++seed, batch);
    stream->run(test::views(inputs), outputs);
    ASSERT_TRUE(test::near(outputs, test::run(*graph, inputs), 1e-4)) << "frame " << seed;
  }
}

}  // namespace
}  // namespace mxflow::runtime::gpu
