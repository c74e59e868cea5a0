// What only the GPU devices have: some kernels, and the choice of where each node runs.
#include "tests/runtime/devices/gpu_kernels.h"

namespace mxflow::runtime::gpu {
namespace {

INSTANTIATE_TEST_SUITE_P(All, GpuKernels, ::testing::ValuesIn(test_kinds()),
                         [](const auto& info) { return name_of(info.param); });

TEST_P(GpuKernels, RareFunctions) {
  for (const char* function : {"sign", "floor", "ceil", "round", "log", "sin", "cos", "tan", "asin", "acos", "atan",
                               "sinh", "cosh", "asinh", "acosh", "atanh", "snap", "round_to_half"}) {
    check(single({37}, format("unary(%x) {{function = {}, alpha = 0.03, beta = -20.0}}", function)), function, 1,
          {kNan, 0, 2.5, -1.5});
  }
  for (const char* function : {"power", "remainder", "modulo"}) {
    check(format("graph (%a: float32[3,21], %b: float32[21]) {{ %y = binary(%a, %b) {{function = {}}} yield %y }}",
                 function),
          function);
  }
  check(single({2, 40}, "softmax(%x) {log = 1}"), "softmax");
  check(single({5, 7}, "reduce(%x, %axes) {function = product}", "%axes = constant int64[1] [0]"), "product");
}

TEST_P(GpuKernels, OtherTypes) {
  const std::array types{"bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32"};
  for (const char* from : types) {
    for (const char* to : types)
      expect_on_device(format("graph (%x: {}[9]) {{ %y = cast(%x) {{to = {}}} yield %y }}", from, to));
  }
  for (const char* to : types) {
    expect_on_device(
        format("graph () {{ %x = constant float32[9] [nan, inf, -inf, 3e9, -3e9, 300.7, -0.7, 1e19, -200.0] %y = "
               "cast(%x) {{to = {}}} yield %y }}",
               to));
  }
  for (const char* function : {"add", "subtract", "multiply", "minimum", "maximum", "and", "or", "xor"}) {
    expect_on_device(format("graph (%a: {0}[3,1], %b: {0}[5]) {{ %y = binary(%a, %b) {{function = {1}}} yield %y }}",
                            one_of({"int8", "uint16", "int32", "int64"}), function));
  }
  for (const char* type : {"int8", "float16", "float64"}) {
    expect_on_device(format(R"(graph (%c: bool[9,1], %a: {0}[9,10], %b: {0}[]) {{
      %s = select(%c, %a, %b) %t = transpose(%s) %y = concat(%t, %t) yield %y }})",
                            type));
  }
  for (const char* type : {"int8", "uint8"}) {
    expect_on_device(format(R"(graph (%x: float32[4,3,5]) {{
      %s = constant float32[3] [0.002, 0.1, 0.5] %z = constant {0}[3] [1, 100, 7]
      %q = quantize(%x, %s, %z) {{to = {0}, axis = 1}} %y = dequantize(%q, %s, %z) {{axis = 1}} yield %q, %y }})",
                            type));
  }
}

TEST_P(GpuKernels, CastsBetweenFloatsAreExact) {
  tolerance_ = 0;
  std::vector<double> values{0, kInf, -kInf, kNan, 65504, 65519, 65520, 1e30, 0x1p-25, 0x1.8p-24, 0x1.002p0, 0x1.006p0};
  for (int exponent = -27; exponent < 17; ++exponent) {
    for (int trial = 0; trial < 4; ++trial) values.push_back(std::ldexp(between(-(1 << 13), 1 << 13), exponent - 13));
  }
  for (const char* type : {"float16", "bfloat16"}) {
    Tensors inputs;
    inputs.push_back(test::floats({std::ssize(values)}, values));
    EXPECT_EQ(steps_of(format("graph (%x: float32[{}]) {{ %n = cast(%x) {{to = {}}} %y = cast(%n) {{to = float32}} "
                              "yield %n, %y }}",
                              values.size(), type),
                       std::move(inputs)),
              "upload, cast, cast, download, download");
  }
}

TEST_P(GpuKernels, PackedMatrices) {
  for (int trial = 0; trial < trials(90) && !HasFailure(); ++trial) {
    const int64_t bits = one_of({2, 4, 4, 8});
    const int64_t block = one_of({1, 6, 16, 32, 128});
    const int64_t depth = trial % 15 == 14 ? 2100 : between(1, 150);
    const int64_t columns = channels();
    const std::string codebook = bits == 4 ? one_of({"integers", "integers", "nf4", "fp4"}) : "integers";
    const std::string points = codebook == "integers" ? one_of({"", "uint8", "float32"}) : "";
    const std::string table = text_of({divide_up(depth, block), columns});
    const std::string constants =
        format("%w = constant uint8{} random 1 %s = constant {}{} random 2 {}",
               text_of({divide_up(columns, 32), depth, 4 * bits}), one_of({"float32", "float16"}), table,
               points.empty() ? "" : format("%z = constant {}{} random 3", points, table));
    const std::string matrix = format("%w, %s{}) {{bits = {}, block_size = {}, codebook = {}}}",
                                      points.empty() ? "" : ", %z", bits, block, codebook);
    const int64_t rows = one_of({1, 3, 20});
    input_scale_ = 1.0F / static_cast<float>(depth << bits);
    check(with_epilogue(format("%x: float32[{},{}]", rows, depth), constants, "packed_matmul(%x, " + matrix,
                        {rows, columns}),
          rows < 20 ? "packed matmul" : "unpacked matmul");
    Tensors indices;
    indices.push_back(test::ints({3}, {columns - 1, 0, -columns}));
    EXPECT_EQ(steps_of(format("graph (%i: int64[3]) {{ {} %y = packed_gather(%i, {} yield %y }}", constants, matrix),
                       std::move(indices)),
              "upload, gather columns, download");
  }
}

TEST_P(GpuKernels, ChecksTheColumnsThatItGathers) {
  const auto gather = [&](int64_t index) {
    Tensors indices;
    indices.push_back(test::ints({1}, {index}));
    return steps_of("graph (%i: int64[1]) { %w = constant float32[5,9] random 1 %y = gather_columns(%i, %w) yield %y }",
                    std::move(indices));
  };
  EXPECT_EQ(gather(8), "upload, gather columns, download");
  EXPECT_TRUE(test::fails_with("index 9 is out of range", [&] { gather(9); }));
}

TEST_P(GpuKernels, FloatsBeyondAnIntegersRange) {
  for (const char* node :
       {"cast(%x) {to = uint8, wraps = 1}", "cast(%x) {to = int16, wraps = 1}", "cast(%x) {to = int32, wraps = 1}",
        "cast(%x) {to = uint32, wraps = 1}", "cast(%x) {to = int64, wraps = 1}", "cast(%x) {to = int8}",
        "unary(%x) {function = round_to_half}", "quantize(%x, %s) {to = int8}",
        "unary(%x) {function = snap, alpha = 0.5, beta = -8.0}"}) {
    Tensors inputs;
    inputs.push_back(test::floats({10}, {300, -1.5, 70000, 3e9, -3e9, 1e19, 1e30, kInf, -kInf, kNan}));
    EXPECT_EQ(steps_of(single({10}, node, "%s = constant float32[] [0.5]"), std::move(inputs)).find("host"),
              std::string::npos);
  }
}

TEST_P(GpuKernels, Pad) {
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    check(single(several(3, 3, 6),
                 format("pad(%x, %pads{}) {{mode = {}}}", one_of({"", ", %value"}),
                        one_of({"constant", "reflect", "edge", "wrap"})),
                 "%value = constant float32[] [7.0] %pads = constant int64[6] " + text_of(several(6, -1, 7))),
          "pad");
  }
}

TEST_P(GpuKernels, TransposedDepthwiseAndDeepProducts) {
  check_conv({{3, 4}, {3, 2}, {7, 11}, "strides = [2,3]"}, 5, 1, 2, "transposed depthwise", "conv_transpose");
  input_scale_ = 1.0F / 16;
  check_conv({{2, 3}, {3, 3}, {2, 3}, "pads = [1,1,1,1]"}, 1, 150, 21, "conv");
}

TEST_P(GpuKernels, LongSumsDoNotStall) {
  if (is_under_oclgrind(GetParam())) GTEST_SKIP() << "they take too long";
  tolerance_ = 5e-5;
  for (const char* node : {"matmul(%ones, %tall)", "softmax(%tall) {axis = 0}", "layer_norm(%tall) {axis = 0}"}) {
    Tensors inputs;
    std::vector<double> values(1 << 19, 0.1);
    values[0] = 18;
    inputs.push_back(test::floats({1 << 18, 2}, values));
    steps_of(format("graph (%tall: float32[262144,2]) {{ %ones = constant float32[5,262144] [1.0] %y = {} yield %y }}",
                    node),
             std::move(inputs));
  }
}

TEST_P(GpuKernels, HalfPrecision) {
  settings_.uses_half = true;
  tolerance_ = 5e-3;
  for (int trial = 0; trial < trials(30) && !HasFailure(); ++trial) {
    check(single({1, between(1, 9), 5, 40}, "conv(%x, %w) {pads = [1,1,1,1]}",
                 format("%w = constant float32[3,3,40,{}] random 1", channels())),
          "half conv");
  }
  tolerance_ = 1e-5;
  check(single({3, 2}, "matmul(%x, %w)", "%w = constant float32[2,1] [1.0, 70000.0]"), "matmul");
}

TEST_P(GpuKernels, LightNodesGoWhereTheirNeighboursAre) {
  settings_ = {};
  const auto with = [&](const std::string& nodes) {
    return steps_of(format("graph (%x: float32[20,20]) {{ %axis = constant int64[] [0] {} yield %y }}", nodes));
  };
  EXPECT_EQ(with("%t = transpose(%x) %p = matmul(%t, %x) %y = softmax(%p)"),
            "upload, transpose, matmul, softmax, download");
  // Between two nodes of the host's, the transpose is not worth two crossings.
  EXPECT_EQ(with("%p = matmul(%x, %x) %c = cumulate(%p, %axis) %t = transpose(%c) %y = cumulate(%t, %axis)"),
            "upload, matmul, download, host, host, host");
  EXPECT_EQ(with("%p = matmul(%x, %x) %c = cumulate(%p, %axis) %y = matmul(%c, %p)"),
            "upload, matmul, download, host, upload, matmul, download");
  // A shape is known without its tensor.
  EXPECT_EQ(with("%p = matmul(%x, %x) %s = shape(%p) %r = reshape(%p, %s) %y = matmul(%r, %r)"),
            "upload, matmul, matmul, download");
}

TEST_P(GpuKernels, TensorsStayOnTheDeviceWhileItsArenaGrows) {
  settings_ = {};
  EXPECT_EQ(steps_of(R"(graph (%x: float32[1,3]) {
    %w = constant float32[3,3] random 1
    %none = constant float32[3,2] [0, 0, 0, 0, 0, 0]
    %sizes = constant float32[2] [500, 3]
    %p = matmul(%x, %w)
    %zeros = matmul(%p, %none)
    %sum = binary(%zeros, %sizes)
    %flat = squeeze(%sum)
    %shape = cast(%flat) {to = int64}
    %y = expand(%p, %shape)
    yield %y })"),
            "upload, matmul, matmul, add, cast, download, expand, download");
}

TEST_P(GpuKernels, BranchesAndLoopsTakeTheirOperandsFromTheHost) {
  settings_ = {};
  EXPECT_EQ(steps_of(R"(graph (%x: float32[2,2]) {
    %twice = constant int64[] [2]
    %true = constant bool[] [1]
    %p = matmul(%x, %x)
    %l = loop(%twice, %true, %p) (%i: int64[], %c: float32[2,2]) { %n = matmul(%c, %c) yield %true, %n }
    %y = matmul(%l, %p)
    yield %y })"),
            "upload, matmul, download, upload, matmul, download, upload, matmul, download, upload, matmul, download");
}

TEST_P(GpuKernels, AProductStaysOnTheDeviceWhenItsGroupCannot) {
  for (const char* step : {"unary(%p) {function = sin}", "binary(%p, %p)", "binary(%p, %none)"}) {
    const std::string steps = steps_of(format(R"(graph (%x: float32[1,3], %none: float32[0,1]) {{
      %w = constant float32[3,3] random 1 %y = fused {{ %p = matmul(%x, %w) %r = {} yield %r }} yield %y }})",
                                              step));
    EXPECT_TRUE(steps.starts_with("upload, matmul")) << steps;
  }
}

TEST_P(GpuKernels, ChecksIndicesThatTheDeviceMade) {
  const std::string text = R"(graph (%i: int64[2]) {
    %table = constant float32[3] [10, 20, 30] %j = binary(%i, %i) %y = gather(%table, %j) yield %y })";
  const auto indices = [](int64_t last) {
    Tensors inputs;
    inputs.push_back(test::ints({2}, {1, last}));
    return inputs;
  };
  EXPECT_EQ(steps_of(text, indices(-1)), "upload, add, download, gather, download");
  EXPECT_TRUE(test::fails_with("index 4 is out of range", [&] { steps_of(text, indices(2)); }));
}

TEST(Gpu, DivisorsAreExact) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const int64_t size = 1 + (random() >> (2 + trial % 30));
    const Divisor divisor = divisor_of(size);
    for (const uint64_t number : {int64_t{INT32_MAX}, INT32_MAX / size * size - 1, size, size - 1}) {
      ASSERT_EQ(((number * divisor.magic >> 32) + number) >> divisor.shift, number / size) << size;
    }
  }
}

}  // namespace
}  // namespace mxflow::runtime::gpu
