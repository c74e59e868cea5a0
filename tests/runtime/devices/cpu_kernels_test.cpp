// Every tuned kernel against the reference, over seeded odd sizes, on every instruction set that this CPU has.
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <random>

#include "compiler/emitter/emitter.h"
#include "compiler/ir/text.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "tests/support/harness.h"

namespace mxflow::runtime::cpu {
namespace {

using dfp::Ints;
using fmt::format;
using test::Tensors;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// A copy of a tensor that ends where an unreadable page begins, so that reading past it faults.
class Guarded {
 public:
  explicit Guarded(const Tensor& tensor) : view_(tensor.view()) {
    const size_t page = sysconf(_SC_PAGESIZE);
    const size_t size = tensor.bytes().size();
    mapped_ = (size / page + 2) * page;
    memory_ =
        static_cast<std::byte*>(mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(memory_ + mapped_ - page, page, PROT_NONE);
    view_.data = std::memcpy(memory_ + mapped_ - page - size, tensor.bytes().data(), size);
  }
  ~Guarded() { munmap(memory_, mapped_); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  TensorView view() const { return view_; }

 private:
  TensorView view_;
  std::byte* memory_;
  size_t mapped_;
};

std::string text_of(const Ints& list) { return dfp::to_string(list); }

Ints join(Ints a, const Ints& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

class CpuKernels : public ::testing::TestWithParam<Isa> {
 protected:
  int64_t between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  Ints several(size_t count, int64_t low, int64_t high) {
    Ints list(count);
    for (int64_t& entry : list) entry = between(low, high);
    return list;
  }
  // Around the multiples of every vector and panel width.
  int64_t channels() { return one_of<int64_t>({1, 2, 3, 5, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 64, 65, 80}); }

  // Runs the graph on the cpu device, and returns its outputs and the names of its kernels.
  Tensors run(const ir::Graph& graph, const Tensors& inputs, std::vector<std::string>& kernels) {
    const int threads = static_cast<int>(between(1, 3));
    const auto stream = std::move(make_device(GetParam())->prepare(emitter::emit(graph))->open_streams(1, threads)[0]);
    stream->observe([&](const LayerRun& layer_run) { kernels.push_back(layer_run.layer.kernel); });
    std::vector<std::unique_ptr<Guarded>> guarded;
    std::vector<TensorView> views;
    for (const Tensor& input : inputs) views.push_back(guarded.emplace_back(std::make_unique<Guarded>(input))->view());
    // The outputs are roomier than they need be, to show a write past their end.
    Tensors outputs;
    stream->run(views, outputs);
    std::vector<std::span<std::byte>> margins;
    for (Tensor& output : outputs) {
      const size_t size = output.bytes().size();
      output.resize(ElementType::kUint8, Ints{static_cast<int64_t>(size) + 256});
      std::memset(output.bytes().data(), 0xff, output.bytes().size());
      margins.push_back(output.bytes().subspan(size));
    }
    kernels.clear();
    stream->run(views, outputs);
    for (const auto margin : margins) EXPECT_EQ(std::count(margin.begin(), margin.end(), std::byte{0xff}), 256);
    return outputs;
  }

  // The graph must run as `count` kernels, the first of them named `kernel`, and agree with the reference.
  void check(const std::string& text, const std::string& kernel, size_t count = 1,
             const std::vector<float>& special = {}) {
    SCOPED_TRACE(text);
    const auto graph = std::move(ir::parse(text)[0]);
    Tensors inputs = test::random_inputs(*graph, random_() % 1000);
    for (float& value : inputs[0].elements<float>()) value *= input_scale_;
    for (const float value : special) inputs[0].elements<float>()[random_() % inputs[0].element_count()] = value;
    std::vector<std::string> kernels;
    const Tensors outputs = run(*graph, inputs, kernels);
    ASSERT_EQ(kernels.size(), count);
    EXPECT_TRUE(kernels[0].starts_with(kernel)) << kernels[0];
    EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs), 2e-5));
  }

  // A graph in which up to four random steps follow `head`, which gives %v0 of that shape, inside one fused region.
  std::string with_epilogue(std::string arguments, const std::string& constants, const std::string& head,
                            const Ints& shape) {
    std::string body = "%v0 = " + head + "\n";
    const int64_t steps = between(0, 4);
    for (int64_t step = 0; step < steps; ++step) {
      if (between(0, 2) == 0) {
        body += format("%v{} = unary(%v{}) {{{}}}\n", step + 1, step,
                       one_of({"alpha = 0.0, beta = inf", "alpha = -0.5, beta = 2.0", "function = silu"}));
        continue;
      }
      Ints per_row = shape;
      per_row.back() = 1;
      arguments +=
          format(", %e{}: float32{}", step, text_of(one_of<Ints>({{}, {shape.back()}, shape, shape, per_row})));
      const std::string operands = between(0, 1) == 0 ? format("%v{0}, %e{0}", step) : format("%e{0}, %v{0}", step);
      body += format("%v{} = binary({}) {{function = {}}}\n", step + 1, operands,
                     one_of({"add", "add", "add", "subtract", "multiply", "maximum"}));
    }
    return format("graph ({}) {{\n{}\n%y = fused {{\n{}yield %v{}\n}}\nyield %y\n}}", arguments, constants, body,
                  steps);
  }

  struct Window {
    Ints input;
    Ints kernel;
    Ints output;
    std::string attributes;
  };

  Window window(size_t rank, int64_t largest_kernel, int64_t widest) {
    Window result{.kernel = several(rank, 1, rank == 3 ? 3 : largest_kernel)};
    const Ints strides = several(rank, 1, between(1, 3));
    const Ints dilations = several(rank, 1, one_of({1, 1, 3}));
    const Ints pads = several(2 * rank, 0, between(0, 3));
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t spare = pads[axis] + pads[rank + axis] - (result.kernel[axis] - 1) * dilations[axis] - 1;
      result.input.push_back(std::max<int64_t>(1, -spare) + between(0, axis + 1 == rank ? widest : 3));
      result.output.push_back((result.input.back() + spare) / strides[axis] + 1);
    }
    result.attributes =
        format("strides = {}, dilations = {}, pads = {}", text_of(strides), text_of(dilations), text_of(pads));
    return result;
  }

  void check_conv(const Window& sliding, int64_t groups, int64_t inputs, int64_t outputs, const std::string& kernel) {
    const int64_t batch = between(1, 2);
    std::string arguments = format("%x: float32{}", text_of(join(join({batch}, sliding.input), {groups * inputs})));
    const std::string weights = "float32" + text_of(join(sliding.kernel, {inputs, groups * outputs}));
    const bool is_constant = between(0, 3) > 0;
    const bool has_bias = between(0, 1) == 0;
    if (!is_constant) arguments += ", %w: " + weights;
    if (has_bias) arguments += format(", %b: float32[{}]", groups * outputs);
    check(
        with_epilogue(arguments, is_constant ? format("%w = constant {} random 1", weights) : "",
                      format("conv(%x, %w{}) {{{}, groups = {}}}", has_bias ? ", %b" : "", sliding.attributes, groups),
                      join(join({batch}, sliding.output), {groups * outputs})),
        kernel);
  }

  // One node on one input.
  static std::string single(const Ints& shape, const std::string& node, const std::string& constants = "") {
    return format("graph (%x: float32{}) {{ {} %y = {} yield %y }}", text_of(shape), constants, node);
  }

  std::mt19937 random_{7};
  float input_scale_ = 1;
};

INSTANTIATE_TEST_SUITE_P(All, CpuKernels, ::testing::ValuesIn(supported_isas()),
                         [](const auto& info) { return std::string(name_of(info.param)); });

TEST_P(CpuKernels, Conv) {
  for (int trial = 0; trial < 150 && !HasFailure(); ++trial) {
    const Window sliding = window(one_of({1, 2, 2, 3}), 5, 12);
    const int64_t groups = one_of({1, 1, 1, 2, 3});
    const int64_t inputs = channels();
    check_conv(sliding, groups, inputs, channels() + (groups > 1 && inputs == 1 ? 1 : 0), "conv");
  }
}

// Deep enough for the weights to be taken in chunks: of whole taps, and of parts of one.
TEST_P(CpuKernels, DeepConv) {
  input_scale_ = 1.0F / 64;  // Keeps the long sums near the size of the bias and the clamps.
  for (const int64_t inputs : {150, 700, 2500, 2500}) {
    check_conv({{5, 4}, {3, 3}, {5, 4}, "pads = [1,1,1,1]"}, 1, inputs, 21, "conv");
  }
}

TEST_P(CpuKernels, Depthwise) {
  for (int trial = 0; trial < 80 && !HasFailure(); ++trial) {
    check_conv(window(one_of({1, 2, 2, 3}), 7, 40), channels() + 1, 1, 1, "depthwise");
  }
  for (const int64_t kernel : {3, 5}) {
    for (const int64_t stride : {1, 2}) {
      for (const int64_t width : {1, 7, 14, 20, 45}) {
        const std::string attributes = format("strides = [{0},{0}], pads = [{1},{1},{1},{1}]", stride, kernel / 2);
        check_conv({{4, width}, {kernel, kernel}, {3 / stride + 1, (width - 1) / stride + 1}, attributes}, 35, 1, 1,
                   "depthwise");
      }
    }
  }
}

TEST_P(CpuKernels, MatMul) {
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    const int64_t m = one_of<int64_t>({1, 2, 5, 6, 7, 13, 49, 130});
    const int64_t k = one_of<int64_t>({1, 3, 4, 17, 64, 601});
    const int64_t n = channels();
    const auto [left, right, both] = one_of<std::array<Ints, 3>>(
        {{}, {}, {Ints{3}, {}, {3}}, {Ints{}, {2}, {2}}, {Ints{2, 1}, {3}, {2, 3}}, {Ints{2}, {1, 1}, {1, 2}}});
    const bool is_constant = between(0, 1) == 0;
    const std::string weights = "float32" + text_of(join(right, {k, n}));
    check(with_epilogue(format("%x: float32{}{}", text_of(join(left, {m, k})), is_constant ? "" : ", %w: " + weights),
                        is_constant ? format("%w = constant {} random 2", weights) : "", "matmul(%x, %w)",
                        join(both, {m, n})),
          "matmul");
  }
  for (const auto& [a, b] : {std::pair{"[5]", "[5]"}, {"[5]", "[2,5,3]"}, {"[2,3,5]", "[5]"}, {"[5]", "[5,9]"}}) {
    check(format("graph (%a: float32{}, %b: float32{}) {{ %y = matmul(%a, %b) yield %y }}", a, b), "matmul");
  }
}

TEST_P(CpuKernels, ClampsInRegistersKeepNan) {
  for (const auto& [head, kernel] :
       {std::pair{"conv(%x, %dense)", "conv"}, {"conv(%x, %each) {groups = 9}", "depthwise"}}) {
    check(single({1, 20, 9}, format("fused {{ %c = {} %r = unary(%c) {{alpha = 0.0, beta = 6.0}} yield %r }}", head),
                 "%dense = constant float32[1,9,19] random 1 %each = constant float32[3,1,9] random 2"),
          kernel, 1, {kNan, kInfinity, -kInfinity});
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

TEST_P(CpuKernels, SharesWeightsBetweenPackedAndPlainUses) {
  check(R"(graph (%x: float32[1,4,6], %half: float32[1,4,12]) {
    %w = constant float32[1,6,30] random 1
    %a = conv(%x, %w)
    %b = conv(%half, %w) {groups = 2}
    %c = matmul(%x, %w)
    yield %a, %b, %c, %w
  })",
        "conv", 3);
}

TEST_P(CpuKernels, Unary) {
  for (const char* function : {"clamp", "exp", "sigmoid", "silu", "sqrt"}) {
    for (const int64_t size : {1, 7, 16, 33, 20001}) {
      check(single({size}, format("unary(%x) {{function = {}, alpha = -0.25, beta = 0.5}}", function)), function, 1,
            size > 30 ? std::vector{kNan, kInfinity, -kInfinity} : std::vector<float>{});
    }
  }
}

TEST_P(CpuKernels, ExponentialsKeepTheirStatedError) {
  std::vector<double> values{-1e30, -1000, 1000, 1e30};
  for (int step = -11000; step <= 11000; ++step) values.push_back(step * 0.01003);
  Tensors inputs;
  inputs.push_back(test::floats({std::ssize(values)}, values));
  for (const char* function : {"exp", "sigmoid", "silu"}) {
    const auto graph =
        std::move(ir::parse(single(inputs[0].shape(), format("unary(%x) {{function = {}}}", function)))[0]);
    std::vector<std::string> kernels;
    const std::vector<double> got = dfp::to_doubles(run(*graph, inputs, kernels)[0].view());
    const std::vector<double> want = dfp::to_doubles(test::run(*graph, inputs)[0].view());
    for (size_t i = 0; i < want.size(); ++i) {
      if (got[i] == want[i]) continue;
      ASSERT_NEAR(got[i], want[i], std::abs(want[i]) < 1e-35 ? 1e-35 : 1e-6 * std::abs(want[i]))
          << function << values[i];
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

TEST_P(CpuKernels, Binary) {
  for (int trial = 0; trial < 100 && !HasFailure(); ++trial) {
    const Ints shape = join(several(between(0, 3), 1, 9), {trial % 20 == 0 ? 2500 : channels()});
    const auto operand = [&] {
      Ints sizes(shape.begin() + one_of<int64_t>({0, 0, between(0, std::ssize(shape))}), shape.end());
      for (int64_t& size : sizes) size = between(0, 3) == 0 ? 1 : size;
      return text_of(sizes);
    };
    const std::string a = operand();
    const char* function = one_of({"add", "subtract", "multiply", "divide", "minimum", "maximum"});
    check(format("graph (%a: float32{}, %b: float32{}) {{ %y = binary({}) {{function = {}}} yield %y }}", a, operand(),
                 trial % 2 == 0 ? "%a, %b" : "%b, %a", function),
          function, 1, trial % 3 == 0 ? std::vector{kNan} : std::vector<float>{});
  }
}

TEST_P(CpuKernels, Pool) {
  for (int trial = 0; trial < 120 && !HasFailure(); ++trial) {
    const Window sliding = window(between(1, 3), 4, 12);
    const char* function = one_of({"max", "average"});
    check(single(join(join({between(1, 2)}, sliding.input), {channels()}),
                 format("pool(%x) {{function = {}, kernel = {}, {}, ceil_mode = {}, count_padding = {}}}", function,
                        text_of(sliding.kernel), sliding.attributes, trial % 2, trial / 2 % 2)),
          function, 1, trial % 5 == 0 ? std::vector{kNan, -kInfinity} : std::vector<float>{});
  }
}

TEST_P(CpuKernels, MeanAndSoftmax) {
  for (int trial = 0; trial < 60 && !HasFailure(); ++trial) {
    const Ints shape{between(1, 3), one_of<int64_t>({1, 3, 300}), between(1, 9), channels()};
    const int64_t axis = between(0, 3);
    const std::vector<float> special = one_of<std::vector<float>>({{}, {}, {kNan}, {-kInfinity}, {500}});
    check(single(shape, format("softmax(%x) {{axis = {}}}", axis)), "softmax", 1, special);
    check(single(shape, "reduce(%x, %axes)",
                 format("%axes = constant int64[2] [{}, {}]", axis, std::min<int64_t>(axis + 1, 3))),
          "mean", 1, special);
  }
}

TEST_P(CpuKernels, SoftmaxOfVeryNegativeValuesIgnoresUnusedLanes) {
  Tensors inputs;
  inputs.push_back(test::floats({3}, {-1000, -1000, -2000}));
  std::vector<std::string> kernels;
  EXPECT_TRUE(
      test::near(run(*ir::parse(single({3}, "softmax(%x)"))[0], inputs, kernels)[0], test::floats({3}, {0.5, 0.5, 0})));
}

TEST_P(CpuKernels, Resize) {
  for (int trial = 0; trial < 80 && !HasFailure(); ++trial) {
    const Ints shape{between(1, 2), between(2, 9), between(2, 9), channels()};
    const int64_t axis = between(1, 2);
    check(single(shape,
                 format("resize(%x, _, _, %sizes) {{axes = [{}, {}], mode = {}, coordinates = {}, antialias = {}}}",
                        axis, axis + 1, one_of({"nearest", "linear", "cubic"}),
                        one_of({"half_pixel", "align_corners", "asymmetric"}), trial % 2),
                 format("%sizes = constant int64[2] [{}, {}]", between(1, 20), shape[axis + 1] + between(1, 9))),
          "resize", 1, trial % 4 == 0 ? std::vector{kInfinity} : std::vector<float>{});
  }
}

TEST_P(CpuKernels, Copies) {
  for (int trial = 0; trial < 40 && !HasFailure(); ++trial) {
    const Ints shape{between(2, 3), one_of<int64_t>({2, 3, 70}), between(2, 40), channels() + 1};
    Ints order{0, 1, 2, 3};
    for (int64_t i = 3; i > 0; --i) std::swap(order[i], order[between(0, i)]);
    const int64_t axis = between(0, 3);
    check(single(shape, format("transpose(%x) {{permutation = {}}}", text_of(order))), "transpose");
    check(single(shape, format("concat(%x, %x, %x) {{axis = {}}}", axis)), "concat");
    check(single(shape, "slice(%x, %starts, %ends, %axes, %steps)",
                 format("%starts = constant int64[2] [1, -1] %ends = constant int64[2] [99, -99] "
                        "%axes = constant int64[2] [{}, {}] %steps = constant int64[2] [{}, {}]",
                        order[0], order[1], between(1, 2), -between(1, 3))),
          "slice");
    check(format("graph (%x: float32{}) {{ %a, %b = split(%x) {{axis = {}, parts = 2}} yield %a, %b }}", text_of(shape),
                 axis),
          "split");
    Ints narrow = shape;
    narrow[axis] = 1;
    check(single(narrow, "expand(%x, %shape)", format("%shape = constant int64[4] {}", text_of(shape))), "expand");
  }
}

TEST_P(CpuKernels, Gather) {
  for (const int axis : {0, 1, -1}) {
    const auto gather = [&](const char* indices) {
      return single({5, 6, 9}, format("gather(%x, %i) {{axis = {}}}", axis), format("%i = constant int64{}", indices));
    };
    for (const char* evenly : {"[] [1]", "[1] [-1]", "[3] [4, 2, 0]", "[2,2] [1, 2, 3, 4]", "[3] [2, 2, 2]"}) {
      check(gather(evenly), "gather");
    }
    check(gather("[3] [0, 1, 3]"), "reference gather");
    const auto outside = std::move(ir::parse(gather("[2] [0, 9]"))[0]);
    std::vector<std::string> kernels;
    EXPECT_TRUE(test::fails_with("index 9", [&] { run(*outside, test::random_inputs(*outside), kernels); }));
  }
}

TEST(Isa, TheEnvironmentCapsTheChoice) {
  const char* before = std::getenv("MXFLOW_ISA");
  const std::string saved = before != nullptr ? before : "";
  const auto chosen_with = [](const char* setting) {
    setenv("MXFLOW_ISA", setting, 1);
    return chosen_isa();
  };
  EXPECT_EQ(chosen_with("portable"), Isa::kPortable);
  EXPECT_EQ(chosen_with("avx2"), std::min(Isa::kAvx2, supported_isas().back()));
  EXPECT_EQ(chosen_with("AVX-512"), supported_isas().back());
  EXPECT_EQ(chosen_with(""), supported_isas().back());
  EXPECT_TRUE(test::fails_with("MXFLOW_ISA is 'sse'", [&] { chosen_with("sse"); }));
  setenv("MXFLOW_ISA", saved.c_str(), 1);
}

}  // namespace
}  // namespace mxflow::runtime::cpu
