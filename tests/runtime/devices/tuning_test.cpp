// The methods that a model's tuning names, and the tuner. No test depends on which method is faster.
#include "dfp-format/dfp/reader.h"
#include "dfp-format/dfp/writer.h"
#include "runtime/devices/cpu/microkernels/pair_kernels.h"
#include "runtime/devices/cpu/tuner.h"
#include "runtime/devices/cpu/weights/methods.h"
#include "tests/runtime/devices/cpu_kernels.h"

namespace mxflow::runtime::cpu {
namespace {

class TunedMethods : public KernelTest {
 protected:
  std::unique_ptr<Device> device() const override {
    return make_device(isa_, may_use_winograd_, level2_cache_bytes(), Arithmetic::kFaster, nullptr, true);
  }

  // Gives every layer the method, checks the results, and returns the first kernel's name.
  std::string kernel_with(const std::string& text, const std::string& method) {
    const auto graph = std::move(ir::parse(text)[0]);
    graph->tuning.cpu = cpu_;
    ir::walk(graph->body(), [&](const ir::Node& node) {
      graph->tuning.methods[layer_key(node.op(), node.input(0)->type(), node.input(1)->type())] = method;
    });
    const dfp::Program stored = dfp::read_bytes(dfp::write_bytes({.models = {*graph}}));
    const Tensors inputs = test::random_inputs(*graph, 1, 1);
    EXPECT_TRUE(test::near(run(stored.models[0], inputs, kernels_), test::run(*graph, inputs), 1e-4)) << method;
    return kernels_[0];
  }

  const std::string square_ = R"(graph (%x: float32[?0,9,9,8]) {
    %w = constant float32[3,3,8,24] random 1 %y = conv(%x, %w) {padding = same_upper} yield %y })";
  Isa isa_ = supported_isas().back();
  std::string cpu_ = cpu_key(isa_, level2_cache_bytes());
  bool may_use_winograd_ = true;
};

TEST_F(TunedMethods, ChooseWinogradsTile) {
  EXPECT_EQ(kernel_with(square_, "plain"), "conv 3x3");
  EXPECT_EQ(kernel_with(square_, "winograd 4"), "conv 3x3 winograd 2");
  EXPECT_EQ(kernel_with(square_, "winograd 6"), "conv 3x3 winograd 4");
  const std::string line = single({1, 50, 8}, "conv(%x, %w)", "%w = constant float32[7,8,24] random 1");
  EXPECT_EQ(kernel_with(line, "winograd 8"), "conv 7 winograd 2");
  EXPECT_EQ(kernel_with(line, "winograd 10"), "conv 7 winograd 4");
  EXPECT_EQ(kernel_with(line, "winograd 6"), kernel_with(line, "estimated"));
  may_use_winograd_ = false;
  EXPECT_EQ(kernel_with(square_, "winograd 4"), "conv 3x3");
}

TEST_F(TunedMethods, ChoosePairs) {
  if (pair_kernels_for(isa_) == nullptr) GTEST_SKIP() << "this CPU has no AVX-512";
  const auto product = [](int64_t size) {
    return single({9, size}, "matmul(%x, %w)", format("%w = constant float32[{0},{0}] random 1", size));
  };
  EXPECT_EQ(kernel_with(product(65), "pairs"), "matmul in pairs");
  EXPECT_EQ(kernel_with(product(65), "estimated"), "matmul");
  EXPECT_EQ(kernel_with(product(256), "plain"), "matmul");
}

TEST_F(TunedMethods, JoinOrPartABottleneck) {
  const std::string text = R"(graph (%x: float32[1,5,30,64]) {
    %w = constant float32[1,1,64,32] random 1 %d = constant float32[7,7,1,32] random 2
    %a = conv(%x, %w) %y = conv(%a, %d) {groups = 32, padding = same_upper} yield %y })";
  EXPECT_EQ(kernel_with(text, "apart"), "conv 1x1");
  EXPECT_TRUE(kernel_with(text, "together").starts_with("bottleneck of 2 layers"));
}

TEST_F(TunedMethods, OfAnotherCpuOrOfALaterReleaseAreIgnored) {
  const std::string estimated = kernel_with(square_, "estimated");
  EXPECT_EQ(kernel_with(square_, "a later method"), estimated);
  cpu_ += " and more";
  for (const char* method : {"plain", "winograd 4"}) EXPECT_EQ(kernel_with(square_, method), estimated);
}

TEST_F(TunedMethods, TheTunerKeepsChoicesOnlyWithAGain) {
  const auto graph = std::move(ir::parse(square_)[0]);
  const Tuned tuned = tune(*graph, *device(), cpu_, 2);
  EXPECT_EQ(tuned.tuning.methods.empty(), tuned.speed_up == 1);
  EXPECT_GE(tuned.speed_up, 1);
  for (const auto& [layer, method] : tuned.tuning.methods) {
    EXPECT_EQ(layer, "conv [1,9,9,8] [3,3,8,24] [] []");
    EXPECT_NE(kernel_with(square_, method), kernel_with(square_, "estimated"));
  }
}

}  // namespace
}  // namespace mxflow::runtime::cpu
