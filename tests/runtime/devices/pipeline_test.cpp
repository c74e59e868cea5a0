// Layers that run together by rows, against the reference. A tiny cache makes small tensors worth it.
#include "compiler/passes/passes.h"
#include "tests/runtime/devices/cpu_kernels.h"

namespace mxflow::runtime::cpu {
namespace {

// Random layers on a tall tensor, with branches that meet again.
class TallGraph {
 public:
  explicit TallGraph(uint32_t seed) : random_(seed), spatial_(1 + seed % 2) {
    const Ints shape = spatial_ == 1 ? Ints{1 + below(2), 2200 + below(500), 8}
                                     : Ints{1 + below(2), 110 + below(30), 20 + below(5), 8};
    text_ = format("graph (%v0: float32{}) {{\n", text_of(shape));
    for (int64_t steps = 2 + below(4); steps > 0; --steps) step();
    text_ += format("yield %v{} }}", last_);
  }

  const std::string& text() const { return text_; }

 private:
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }

  int add(const std::string& node) {
    text_ += format("%v{} = {}\n", ++last_, node);
    return last_;
  }

  int conv(const char* op, int x, int64_t kernel, int64_t inputs, int64_t outputs, const std::string& attributes) {
    const int weights =
        add(format("constant float32{} random {}", text_of(join(Ints(spatial_, kernel), {inputs, outputs})), last_));
    const int y = add(format("{}(%v{}, %v{}) {{{}}}", op, x, weights, attributes));
    return add(format("unary(%v{}) {{function = {}, alpha = -0.25, beta = 0.25}}", y,
                      below(2) == 0 ? "clamp" : "hard_sigmoid"));
  }

  // Only along the rows, so that the other axis stays small.
  std::string along_rows(const char* name, int64_t value) const {
    return format("{} = {}", name, text_of(join({value}, Ints(spatial_ - 1, 1))));
  }

  int keep_size(int x) {
    const bool is_depthwise = below(2) == 0;
    return conv(
        "conv", x, 1 + below(4), is_depthwise ? 1 : 8, 8,
        format("padding = same_upper, groups = {}, {}", is_depthwise ? 8 : 1, along_rows("dilations", 1 + below(2))));
  }

  void step() {
    const int x = last_;
    const std::string pads = "pads = " + text_of(Ints(2 * spatial_, below(2)));
    switch (below(7)) {
      case 0:
        conv("conv", x, 3, 8, 8, pads + ", " + along_rows("strides", 1 + below(2)));
        break;
      case 1:
        conv("conv_transpose", x, 2 + below(3), 8, 8, pads + ", " + along_rows("strides", 2));
        break;
      case 2:
        add(format("pool(%v{}) {{function = {}, kernel = {}, count_padding = {}, {}}}", x,
                   below(2) == 0 ? "max" : "average", text_of(Ints(spatial_, 3)), below(2), pads));
        break;
      case 3:
        add(format("binary(%v{}, %v{})", x, keep_size(keep_size(x))));
        break;
      case 4:
        text_ += format("%v{}, %v{} = split(%v{}) {{axis = -1, parts = 2}}\n", x + 1, x + 2, x);
        last_ += 2;
        conv("conv", add(format("concat(%v{}, %v{}, %v{}) {{axis = -1}}", x + 2, keep_size(x), x + 1)), 1, 16, 8, "");
        break;
      default:
        keep_size(x);
    }
  }

  std::mt19937 random_;
  size_t spatial_;
  std::string text_;
  int last_ = 0;
};

TEST_P(CpuKernels, Pipelines) {
  level2_bytes_ = 16 << 10;
  tolerance_ = 2e-4;  // Each of up to ten layers magnifies the rounding errors of those before.
  int pipelines = 0;
  for (uint32_t seed = 0; seed < 40 && !HasFailure(); ++seed) {
    const auto graph = std::move(ir::parse(TallGraph(seed).text())[0]);
    ir::fuse_epilogues(*graph);
    check(ir::print(*graph), "", 0);
    pipelines +=
        std::any_of(kernels_.begin(), kernels_.end(), [](const std::string& name) { return name.starts_with("rows"); })
            ? 1
            : 0;
  }
  EXPECT_GE(pipelines, 20);
}

TEST_P(CpuKernels, APointwiseConvolutionReadsThePartsOfAConcatenation) {
  level2_bytes_ = 128 << 10;
  const auto graph = [](const char* weights, const char* added, const char* results) {
    return format(R"(graph (%a: float32[1,17,19,32], %b: float32[1,17,19,16], %c: float32[1,17,19,80]) {{
      %w = constant float32[{},80,80] random 1
      %all = concat(%a, %b, %a) {{axis = -1}}
      %y = fused {{ %p = conv(%all, %w) {{padding = same_upper}} %s = binary(%p, {}) yield %s }}
      yield {} }})",
                  weights, added, results);
  };
  check(graph("1,1", "%c", "%y"), "conv of parts");
  check(graph("1,2", "%c", "%y"), "concat", 2);
  check(graph("1,1", "%all", "%y"), "concat", 2);
  check(graph("1,1", "%c", "%y, %all"), "concat", 2);
}

TEST_P(CpuKernels, APointwiseConvolutionAppliesAGate) {
  const auto graph = [](const std::string& gate, const std::string& operands, const std::string& results) {
    return format(R"(graph (%x: float32[3,11,13,37], %gate: float32[{}]) {{
      %w = constant float32[1,1,37,70] random 1
      %scaled = binary({}) {{function = multiply}}
      %y = fused {{ %c = conv(%scaled, %w) %s = unary(%c) {{function = silu}} yield %s }}
      yield {} }})",
                  gate, operands, results);
  };
  check(graph("3,1,1,37", "%x, %gate", "%y"), "gated conv");
  check(graph("3,1,1,37", "%gate, %x", "%y"), "gated conv");
  check(graph("3,11,1,37", "%x, %gate", "%y"), "multiply", 2);
  check(graph("3,1,1,37", "%x, %gate", "%y, %scaled"), "multiply", 2);
}

TEST_P(CpuKernels, LongRowsAreCutIntoSpans) {
  for (int trial = 0; trial < 30; ++trial) {
    const Window sliding = window(between(1, 2), 5, 1500);
    check_conv(sliding, 20, 1, 1, "depthwise");
    const std::string function = one_of({"max", "average"});
    check(single(join(join({1}, sliding.input), {20}), format("pool(%x) {{function = {}, kernel = {}, {}}}", function,
                                                              text_of(sliding.kernel), sliding.attributes)),
          function);
  }
}

TEST_P(CpuKernels, AFirstLayerReadsPaddedLines) {
  may_use_winograd_ = false;
  for (int trial = 0; trial < 60; ++trial) {
    check_conv(window(between(1, 3), 7, one_of({2, 30, 200})), 1, between(1, 8), one_of({8, 16, 24, 70}), "conv");
  }
  check(single({2, 3, 37, 41}, "transpose(%x) {permutation = [0,2,3,1]}"), "transpose");
}

TEST_P(CpuKernels, AttentionRunsByHeads) {
  level2_bytes_ = 32 << 10;
  check(R"(graph (%q: float32[2,6,70,11], %k: float32[2,6,11,65], %v: float32[2,6,65,9], %mask: float32[70,65]) {
    %scores = matmul(%q, %k)
    %masked = binary(%scores, %mask)
    %weights = softmax(%masked)
    %y = matmul(%weights, %v)
    yield %y
  })",
        "rows of 4 layers");
}

TEST_P(CpuKernels, AGroupThatIsNoChainJoinsNoPipeline) {
  level2_bytes_ = 16 << 10;
  check(R"(graph (%x: float32[1,4000,8]) {
    %a = unary(%x) {function = tanh}
    %y = fused { %b = unary(%a) {function = exp} %c = unary(%b) {function = tanh} %d = binary(%c, %b) yield %d }
    yield %y
  })",
        "tanh", 0);
}

TEST_P(CpuKernels, APipelineEndsWhereAnEarlierValueIsStillNeeded) {
  level2_bytes_ = 16 << 10;
  check(R"(graph (%x: float32[1,4000,8]) {
    %a = unary(%x) {function = tanh}
    %b = unary(%a) {function = exp}
    %c = unary(%b) {function = tanh}
    yield %b, %c
  })",
        "rows of 2 layers", 2);
}

}  // namespace
}  // namespace mxflow::runtime::cpu
