// The kernels that both the cpu and the GPU devices have, against the reference.
#include "tests/runtime/devices/subjects.h"

namespace mxflow::runtime {
namespace {

using TunedKernels = SubjectTest;

INSTANTIATE_TEST_SUITE_P(All, TunedKernels, ::testing::ValuesIn(subjects()),
                         [](const auto& info) { return info.param.name; });

TEST_P(TunedKernels, Conv) {
  for (int trial = 0; trial < trials(150) && !HasFailure(); ++trial) {
    const Window sliding = window(one_of({1, 2, 2, 3}), 5, 12);
    const int64_t groups = one_of({1, 1, 1, 2, 3});
    check_conv(sliding, groups, std::max(channels(), groups), channels(), "conv");
  }
}

TEST_P(TunedKernels, ConvTranspose) {
  for (int trial = 0; trial < trials(120) && !HasFailure(); ++trial) {
    const size_t rank = one_of({1, 1, 2, 3});
    Window sliding{.input = join(several(rank - 1, 2, 3), {between(2, rank == 1 ? 120 : 9)}),
                   .kernel = several(rank, 1, rank == 1 ? 8 : 3)};
    const Ints strides = several(rank, 2, 4);
    const Ints dilations = several(rank, 1, 2);
    const Ints pads = several(2 * rank, 0, 1);
    const Ints extra = several(rank, 0, 1);
    for (size_t axis = 0; axis < rank; ++axis) {
      sliding.output.push_back((sliding.input[axis] - 1) * strides[axis] +
                               (sliding.kernel[axis] - 1) * dilations[axis] + 1 + extra[axis] - pads[axis] -
                               pads[rank + axis]);
    }
    sliding.attributes = format("strides = {}, dilations = {}, pads = {}, output_padding = {}", text_of(strides),
                                text_of(dilations), text_of(pads), text_of(extra));
    check_conv(sliding, one_of({1, 1, 2}), channels() / static_cast<int64_t>(rank) + 1,
               channels() / static_cast<int64_t>(rank * rank) + 1, "transposed", "conv_transpose");
  }
}

TEST_P(TunedKernels, Depthwise) {
  for (int trial = 0; trial < trials(80) && !HasFailure(); ++trial) {
    check_conv(window(one_of({1, 2, 2, 3}), 7, 40), channels() + 1, 1, one_of({1, 1, 2}), "depthwise");
  }
  for (const int64_t pad : {0, 1, 2, 4, 7}) {
    check_conv({{41}, {3}, {37 + 2 * pad}, format("dilations = [2], pads = [{0},{0}]", pad)}, 19, 1, 1, "depthwise");
  }
  for (const int64_t kernel : {3, 5, 7}) {
    for (const int64_t stride : {1, 2}) {
      for (const int64_t width : {1, 7, 14, 20, 45}) {
        const std::string attributes = format("strides = [{0},{0}], pads = [{1},{1},{1},{1}]", stride, kernel / 2);
        check_conv({{4, width}, {kernel, kernel}, {3 / stride + 1, (width - 1) / stride + 1}, attributes}, 35, 1, 1,
                   "depthwise");
      }
    }
  }
}

TEST_P(TunedKernels, MatMul) {
  for (int trial = 0; trial < trials(120) && !HasFailure(); ++trial) {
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

TEST_P(TunedKernels, ClampsInRegistersKeepNan) {
  for (const auto& [head, kernel] :
       {std::pair{"conv(%x, %dense)", "conv"}, {"conv(%x, %each) {groups = 9}", "depthwise"}}) {
    check(single({1, 20, 9}, format("fused {{ %c = {} %r = unary(%c) {{alpha = 0.0, beta = 6.0}} yield %r }}", head),
                 "%dense = constant float32[1,9,19] random 1 %each = constant float32[3,1,9] random 2"),
          kernel, 1, {kNan, kInf, -kInf});
  }
}

TEST_P(TunedKernels, SharesWeightsBetweenPackedAndPlainUses) {
  check(R"(graph (%x: float32[1,4,6], %half: float32[1,4,12]) {
    %w = constant float32[1,6,30] random 1
    %a = conv(%x, %w)
    %b = conv(%half, %w) {groups = 2}
    %c = matmul(%x, %w)
    yield %a, %b, %c, %w
  })",
        "conv", 3);
}

TEST_P(TunedKernels, Unary) {
  for (const char* function : {"clamp", "exp", "sigmoid", "silu", "sqrt", "abs", "negate", "tanh", "erf", "gelu",
                               "gelu_tanh", "softplus", "leaky_relu", "elu", "hard_sigmoid", "hard_swish"}) {
    // The reference makes NaN of an infinity times 0, where the tuned GELU gives the limit.
    const float lowest = function == std::string("gelu") ? 0 : -kInf;
    for (const int64_t size : {1, 7, 16, 33, 100 * trials(200) + 1}) {
      check(single({size}, format("unary(%x) {{function = {}, alpha = -0.25, beta = 0.5}}", function)), function, 1,
            size > 30 ? std::vector{kNan, kInf, lowest} : std::vector<float>{});
    }
  }
}

TEST_P(TunedKernels, Binary) {
  for (int trial = 0; trial < trials(100) && !HasFailure(); ++trial) {
    const Ints shape = join(several(between(0, 3), 1, 9), {trial % 20 == 0 ? 2500 : channels()});
    const auto operand = [&] {
      Ints sizes(shape.begin() + one_of<int64_t>({0, 0, between(0, std::ssize(shape))}), shape.end());
      for (int64_t& size : sizes) size = between(0, 3) == 0 ? 1 : size;
      return text_of(sizes);
    };
    const std::string a = operand();
    const char* function = one_of({"add", "subtract", "multiply", "divide", "minimum", "maximum", "leaky_relu"});
    check(format("graph (%a: float32{}, %b: float32{}) {{ %y = binary({}) {{function = {}}} yield %y }}", a, operand(),
                 trial % 2 == 0 ? "%a, %b" : "%b, %a", function),
          function, 1, trial % 3 == 0 ? std::vector{kNan} : std::vector<float>{});
  }
}

TEST_P(TunedKernels, Chains) {
  for (int trial = 0; trial < trials(80) && !HasFailure(); ++trial) {
    const Ints shape = join(several(between(1, 2), 1, 9), {trial % 10 == 0 ? 2500 : channels() + 8});
    check(with_epilogue("%x: float32" + text_of(shape), "", "binary(%x, %x) {function = multiply}", shape), "");
  }
}

TEST_P(TunedKernels, Masks) {
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    const Ints shape{between(1, 5), channels()};
    const auto operand = [&] { return text_of(one_of<Ints>({shape, shape, {shape[0], 1}, {shape[1]}, {}})); };
    const std::string a = operand();
    const std::string b = operand();
    check(format(R"(graph (%x: float32{0}, %y: float32{1}, %a: {2}{3}, %b: {2}{4}) {{
                      %c = compare(%a, %b) {{function = {5}}}
                      %s = select(%c, %x, %y)
                      %f = cast(%c)
                      %g = cast(%a)
                      yield %s, %f, %g }})",
                 text_of(shape), operand(), one_of({"float32", "int32", "int64"}), a, b,
                 one_of({"equal", "less", "less_or_equal"})),
          "compare", 4, {kNan});
    EXPECT_EQ(kernels_[1] + kernels_[2], "selectcast");
  }
}

TEST_P(TunedKernels, LayerNorm) {
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    const Ints shape{between(1, 3), one_of<int64_t>({1, 3, 70}), channels()};
    const int64_t axis = between(1, 2);
    const Ints along(shape.begin() + axis, shape.end());
    Ints across = shape;
    std::fill(across.begin() + axis, across.end(), 1);
    check(format("graph (%x: float32{}, %s: float32{}, %b: float32{}) {{ %y = layer_norm(%x, {}) {{axis = {}, epsilon "
                 "= 0.01, rms = {}}} yield %y }}",
                 text_of(shape), text_of(one_of({along, across})), text_of(along),
                 one_of({"%s, %b", "_, %b", "%s", "_"}), axis, trial % 2),
          "layer norm", 1, trial % 7 == 0 ? std::vector{kNan} : std::vector<float>{});
  }
}

TEST_P(TunedKernels, Pool) {
  for (int trial = 0; trial < trials(120) && !HasFailure(); ++trial) {
    const Window sliding = window(between(1, 3), 4, 12);
    const char* function = one_of({"max", "average"});
    check(single(join(join({between(1, 2)}, sliding.input), {channels()}),
                 format("pool(%x) {{function = {}, kernel = {}, {}, ceil_mode = {}, count_padding = {}}}", function,
                        text_of(sliding.kernel), sliding.attributes, trial % 2, trial / 2 % 2)),
          function, 1, trial % 5 == 0 ? std::vector{kNan, -kInf} : std::vector<float>{});
  }
}

TEST_P(TunedKernels, ReductionsAndSoftmax) {
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    const Ints shape{between(1, 3), one_of<int64_t>({1, 3, 300}), between(1, 9), channels()};
    const int64_t axis = between(0, 3);
    const std::vector<float> special = one_of<std::vector<float>>({{}, {}, {kNan}, {-kInf}, {500}});
    check(single(shape, format("softmax(%x) {{axis = {}}}", axis)), "softmax", 1, special);
    const char* function = one_of({"mean", "sum", "minimum", "maximum"});
    check(single(shape, format("reduce(%x, %axes) {{function = {}}}", function),
                 format("%axes = constant int64[2] [{}, {}]", axis, std::min<int64_t>(axis + 1, 3))),
          function, 1, special);
  }
}

TEST_P(TunedKernels, TheExtremeOfInfinitiesIsInfinite) {
  for (const auto& [function, value] : {std::pair{"maximum", -kInf}, {"minimum", kInf}}) {
    Tensors inputs;
    inputs.push_back(test::floats({2, 20}, std::vector<double>(40, value)));
    const auto graphs = ir::parse(
        single({2, 20}, format("reduce(%x, %axes) {{function = {}}}", function), "%axes = constant int64[1] [1]"));
    EXPECT_TRUE(test::near(run(*graphs[0], inputs, kernels_)[0], test::floats({2}, {value, value}))) << function;
  }
}

TEST_P(TunedKernels, SoftmaxOfVeryNegativeValuesIgnoresUnusedLanes) {
  Tensors inputs;
  inputs.push_back(test::floats({3}, {-1000, -1000, -2000}));
  std::vector<std::string> kernels;
  EXPECT_TRUE(
      test::near(run(*ir::parse(single({3}, "softmax(%x)"))[0], inputs, kernels)[0], test::floats({3}, {0.5, 0.5, 0})));
}

TEST_P(TunedKernels, Resize) {
  for (int trial = 0; trial < trials(80) && !HasFailure(); ++trial) {
    const Ints shape{between(1, 2), between(2, 9), between(2, 9), channels()};
    const int64_t axis = between(1, 2);
    check(single(shape,
                 format("resize(%x, _, _, %sizes) {{axes = [{}, {}], mode = {}, coordinates = {}, antialias = {}}}",
                        axis, axis + 1, one_of({"nearest", "linear", "cubic"}),
                        one_of({"half_pixel", "align_corners", "asymmetric"}), trial % 2),
                 format("%sizes = constant int64[2] [{}, {}]", between(1, 20), shape[axis + 1] + between(1, 9))),
          "resize", 1, trial % 4 == 0 ? std::vector{kInf} : std::vector<float>{});
  }
}

// A sum that is a half to within float32's rounding may go either way.
TEST_P(TunedKernels, ResizeOfPictures) {
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    const Ints shape{between(1, 2), between(1, 30), between(1, 50), between(1, 4)};
    const int64_t height = 1 + (shape[1] + between(0, 28)) % 30;
    const int64_t width = trial % 5 == 0 ? shape[2] : between(51, 70) / (1 + trial % 3 * 3);
    const std::string text = format(
        "graph (%x: uint8{}) {{ %sizes = constant int64[2] [{}, {}] "
        "%y = resize(%x, _, _, %sizes) {{axes = [1, 2], mode = {}, antialias = {}}} yield %y }}",
        text_of(shape), height, width, one_of({"linear", "cubic"}), trial % 2);
    const auto graph = std::move(ir::parse(text)[0]);
    const Tensors inputs = test::random_inputs(*graph, trial);
    const Ints actual = dfp::to_ints(run(*graph, inputs, kernels_)[0].view());
    const Ints expected = dfp::to_ints(test::run(*graph, inputs)[0].view());
    // GPUs leave bytes to the CPU.
    EXPECT_TRUE(!place_.empty() || kernels_[0].starts_with("resize")) << text;
    EXPECT_TRUE(std::ranges::equal(actual, expected, [](int64_t a, int64_t b) { return std::abs(a - b) <= 1; }))
        << text;
    size_t differing = 0;
    for (size_t i = 0; i < expected.size(); ++i) differing += actual[i] != expected[i] ? 1 : 0;
    EXPECT_LE(differing, 2 + expected.size() / 10) << text;
  }
}

TEST_P(TunedKernels, Copies) {
  for (int trial = 0; trial < trials(40) && !HasFailure(); ++trial) {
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

TEST_P(TunedKernels, Gather) {
  for (const int axis : {0, 1, -1}) {
    const auto gather = [&](const char* indices) {
      return single({5, 6, 9}, format("gather(%x, %i) {{axis = {}}}", axis), format("%i = constant int64{}", indices));
    };
    for (const char* evenly : {"[] [1]", "[1] [-1]", "[3] [4, 2, 0]", "[2,2] [1, 2, 3, 4]", "[3] [2, 2, 2]"}) {
      check(gather(evenly), "gather");
    }
    check(gather("[3] [0, 1, 3]"), "gather");
    const auto outside = std::move(ir::parse(gather("[2] [0, 9]"))[0]);
    std::vector<std::string> kernels;
    EXPECT_TRUE(test::fails_with("index 9", [&] { run(*outside, test::random_inputs(*outside), kernels); }));
  }
}

}  // namespace
}  // namespace mxflow::runtime
