// Expansion, depthwise convolution, gate and projection as one kernel, against the reference.
#include <set>

#include "compiler/passes/passes.h"
#include "tests/runtime/devices/cpu_kernels.h"

namespace mxflow::runtime::cpu {
namespace {

// What a test changes of the usual block.
struct InvertedBlock {
  Ints input{1, 14, 14, 24};
  int64_t first_window = 1;
  int64_t channels = 144;
  Ints window{3, 3};
  std::string attributes = "padding = same_upper";
  std::string activation = "function = silu";
  bool has_gate = false;
  int64_t outputs = 24;
  std::string ending = "yield %p";
};

std::string graph_of(const InvertedBlock& block) {
  const std::string gate = R"(
    %axes = constant int64[2] [1,2]
    %ws = constant float32[1,1,{0},7] random 4
    %wg = constant float32[1,1,7,{0}] random 5
    %mean = reduce(%b, %axes) {{keep_dims = 1}}
    %s = conv(%mean, %ws)
    %t = unary(%s) {{function = tanh}}
    %g = conv(%t, %wg, %bias)
    %gate = unary(%g) {{function = sigmoid}}
    %gated = binary(%gate, %b) {{function = multiply}})";
  return format(R"(graph (%x: float32{0}, %bias: float32[{1}], %last: float32[{2}]) {{
    %we = constant float32[{3},{3},{4},{1}] random 1
    %wd = constant float32[{5},{6},1,{1}] random 2
    %wp = constant float32[1,1,{1},{2}] random 3
    %e = conv(%x, %we, %bias) {{padding = same_lower}}
    %a = unary(%e) {{{7}}}
    %d = conv(%a, %wd, %bias) {{groups = {1}, {8}}}
    %b = unary(%d) {{{7}}}
    {9}
    %p = conv({10}, %wp, %last)
    {11} }})",
                text_of(block.input), block.channels, block.outputs, block.first_window, block.input[3],
                block.window[0], block.window[1], block.activation, block.attributes,
                block.has_gate ? format(fmt::runtime(gate), block.channels) : "", block.has_gate ? "%gated" : "%b",
                block.ending);
}

std::string fused_graph(const InvertedBlock& block) {
  const auto graph = std::move(ir::parse(graph_of(block))[0]);
  ir::fuse_epilogues(*graph);
  return ir::print(*graph);
}

TEST_P(CpuKernels, BottlenecksOfOddSizes) {
  may_use_winograd_ = false;
  tolerance_ = 1e-4;
  std::set<std::string> seen;
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    level2_bytes_ = one_of({64 << 10, 1 << 20});
    const Window sliding = window(2, 5, 20);
    InvertedBlock block{
        .input = {between(1, 2), sliding.input[0] + one_of({0, 3, 25}), sliding.input[1], one_of({3, 17, 32})},
        .first_window = one_of({1, 1, 3}),
        .channels = one_of({16, 72, 128, 203}),
        .window = sliding.kernel,
        .attributes = sliding.attributes,
        .activation = one_of({"function = hard_swish", "alpha = 0.0, beta = 6.0"}),
        .has_gate = between(0, 1) == 0,
        .outputs = one_of({9, 15, 70})};
    if (trial % 3 == 0) block.ending = "%y = unary(%p) {function = leaky_relu, alpha = 0.5} yield %y";
    check(fused_graph(block), "", 0);
    seen.insert(kernels_[0]);
  }
  for (const char* layers : {"2 layers", "3 layers", "7 layers"}) {
    EXPECT_TRUE(seen.contains(format("bottleneck of {}", layers))) << layers;
  }
}

TEST_P(CpuKernels, ThreadsShareASmallBottleneckByChannels) {
  for (const bool has_gate : {false, true}) {
    std::set<std::string> seen;
    for (int trial = 0; trial < 8; ++trial) {
      check(fused_graph({.input = {1, 7, 7, 70},
                         .channels = 380,
                         .has_gate = has_gate,
                         .outputs = 70,
                         .ending = "%r = binary(%p, %x) %c = unary(%r) {alpha = -1.0, beta = inf} "
                                   "%y = unary(%c) {function = silu} yield %y"}),
            "bottleneck");
      seen.insert(kernels_[0]);
    }
    EXPECT_TRUE(seen.contains(format("bottleneck of {} layers by channels", has_gate ? 7 : 3)));
  }
}

// The bands take several steps. Nothing saturates, so an error in any channel's mean shows.
TEST_P(CpuKernels, AGateSumsEveryStepOfEverySlice) {
  tolerance_ = 1e-4;
  for (int trial = 0; trial < 8; ++trial) {
    check(fused_graph({.input = {1, 40, 40, 8},
                       .channels = 128,
                       .activation = "alpha = -0.05, beta = 0.05",
                       .has_gate = true,
                       .outputs = 16}),
          "bottleneck of 7");
  }
}

TEST_P(CpuKernels, ABottleneckEndsBeforeAValueThatOthersNeed) {
  const Ints large{1, 40, 14, 24};
  check(fused_graph({.input = large, .ending = "%y = binary(%p, %x) yield %y"}), "bottleneck of 3");
  check(fused_graph({.input = large, .ending = "yield %p, %b"}), "bottleneck of 2", 2);
  check(fused_graph({.input = large, .ending = "yield %p, %a"}), "conv", 3);
  check(fused_graph({.input = large, .has_gate = true, .ending = "yield %p, %gate"}), "bottleneck of 2", 0);
  check(fused_graph({.input = large, .has_gate = true, .ending = "yield %p, %gated"}), "bottleneck of 2", 0);
  check(fused_graph({.input = large, .outputs = 144, .ending = "%y = binary(%p, %a) yield %y"}), "conv", 3);
  check(fused_graph({.input = large,
                     .ending = "%w1 = constant float32[1,1,144,24] random 9 %q = conv(%b, %w1) "
                               "%y = binary(%q, %p) yield %y"}),
        "bottleneck of 2", 3);
}

TEST_P(CpuKernels, ANanInABottleneckStaysWithinItsWindows) {
  check(fused_graph({.input = {2, 40, 14, 24}}), "bottleneck of 3", 1, {kNan});
}

}  // namespace
}  // namespace mxflow::runtime::cpu
