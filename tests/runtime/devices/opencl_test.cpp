// What only the opencl device has: some kernels, and the choice of where each node runs.
#include <fmt/ranges.h>

#include <filesystem>

#include "dfp-format/base/file.h"
#include "runtime/devices/gpu/opencl/command_queue.h"
#include "runtime/devices/gpu/opencl/tuning.h"
#include "tests/runtime/devices/kernel_test.h"
#include "tests/runtime/devices/opencl_programs.h"
#include "tests/support/networks.h"

namespace mxflow::runtime::opencl {
namespace {

class OpenClKernels : public KernelTest, public ::testing::WithParamInterface<Sizes> {
 protected:
  OpenClKernels() { place_ = "opencl"; }
  std::unique_ptr<Device> device() const override { return test_device(GetParam(), settings_); }
  static int trials(int usual) { return is_under_oclgrind() ? usual / 6 : usual; }

  // All steps, with the transfers, for inputs that need not be floats. The outputs must be the reference's.
  std::string steps_of(const std::string& text, Tensors inputs = {}) {
    SCOPED_TRACE(text);
    const auto graph = std::move(ir::parse(text)[0]);
    if (inputs.empty()) inputs = test::random_inputs(*graph, random_() % 1000);
    const auto stream = std::move(device()->prepare(*graph)->open_streams(1, 1)[0]);
    Tensors outputs;
    stream->run(test::views(inputs), outputs);
    EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs), tolerance_));
    std::vector<std::string> steps;
    stream->observe(
        [&](const LayerRun& run) { steps.push_back(run.layer.device.empty() ? "host" : run.layer.kernel); });
    stream->run(test::views(inputs), outputs);
    return format("{}", fmt::join(steps, ", "));
  }

  void expect_on_device(const std::string& text) { EXPECT_EQ(steps_of(text).find("host"), std::string::npos) << text; }

  Settings settings_{.takes_light_nodes = true};
};

INSTANTIATE_TEST_SUITE_P(All, OpenClKernels, ::testing::Values(Sizes::kGpu, Sizes::kCpu), [](const auto& info) {
  return info.param == Sizes::kGpu ? "opencl_as_gpu" : "opencl_as_cpu";
});

TEST_P(OpenClKernels, Attention) {
  input_scale_ = 0.5;
  for (int trial = 0; trial < trials(36) && !HasFailure(); ++trial) {
    const int64_t queries = one_of({4, 15, 17, 33});
    const int64_t keys = one_of({1, 7, 64, 70, 131});
    const int64_t depth = one_of({1, 5, 32});
    const Ints shared = one_of<Ints>({{2, 2}, {2, 1}, {}});
    check(format(R"(graph (%q: float32[2,2,{},{}], %k: float32{}, %v: float32{}, %mask: float32{}) {{
                      %c = constant float32[] [0.25]
                      %s = fused {{ %p = matmul(%q, %k) %t = binary(%p, %c) {{function = multiply}} %m = binary(%t, %mask) yield %m }}
                      %w = softmax(%s)
                      %y = matmul(%w, %v)
                      yield %y }})",
                 queries, depth, text_of(join(shared, {depth, keys})),
                 text_of(join(shared, {keys, trial == 0 ? 128 : channels()})),
                 text_of(one_of<Ints>({{2, 1, 1, keys}, {queries, keys}, {2, 1, queries, keys}}))),
          "attention", 1, trial % 5 == 0 ? std::vector{kNan} : std::vector<float>{});
  }
}

TEST_P(OpenClKernels, AttentionSurvivesABlockOfMaskedKeys) {
  const std::string text = R"(graph (%q: float32[4,3], %k: float32[3,70], %v: float32[70,2], %mask: float32[70]) {
    %s = fused { %p = matmul(%q, %k) %m = binary(%p, %mask) yield %m }
    %w = softmax(%s) %y = matmul(%w, %v) yield %y })";
  Tensors inputs = test::random_inputs(*ir::parse(text)[0]);
  std::fill_n(inputs[3].elements<float>().begin(), 66, -kInf);
  EXPECT_EQ(steps_of(text, std::move(inputs)), "upload, upload, upload, upload, attention, download");
}

TEST_P(OpenClKernels, AttentionWhoseWeightsAreWantedRunsApart) {
  EXPECT_EQ(
      steps_of("graph (%q: float32[5,5]) { %s = matmul(%q, %q) %w = softmax(%s) %y = matmul(%w, %q) yield %y, %w }"),
      "upload, matmul, softmax, matmul, download, download");
}

TEST_P(OpenClKernels, RareFunctions) {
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

TEST_P(OpenClKernels, OtherTypes) {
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

TEST_P(OpenClKernels, FloatsBeyondAnIntegersRange) {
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

TEST_P(OpenClKernels, Pad) {
  for (int trial = 0; trial < trials(60) && !HasFailure(); ++trial) {
    check(single(several(3, 3, 6),
                 format("pad(%x, %pads{}) {{mode = {}}}", one_of({"", ", %value"}),
                        one_of({"constant", "reflect", "edge", "wrap"})),
                 "%value = constant float32[] [7.0] %pads = constant int64[6] " + text_of(several(6, -1, 7))),
          "pad");
  }
}

TEST_P(OpenClKernels, TransposedDepthwiseAndDeepProducts) {
  check_conv({{3, 4}, {3, 2}, {7, 11}, "strides = [2,3]"}, 5, 1, 2, "transposed depthwise", "conv_transpose");
  input_scale_ = 1.0F / 16;
  check_conv({{2, 3}, {3, 3}, {2, 3}, "pads = [1,1,1,1]"}, 1, 150, 21, "conv");
}

TEST_P(OpenClKernels, LongSumsDoNotStall) {
  if (is_under_oclgrind()) GTEST_SKIP() << "they take too long";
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

TEST_P(OpenClKernels, HalfPrecision) {
  if (!test_context().hardware().has_half) GTEST_SKIP() << "this device has no half precision";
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

TEST_P(OpenClKernels, LightNodesGoWhereTheirNeighboursAre) {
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

TEST_P(OpenClKernels, TensorsStayOnTheDeviceWhileItsArenaGrows) {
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

TEST_P(OpenClKernels, BranchesAndLoopsTakeTheirOperandsFromTheHost) {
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

TEST_P(OpenClKernels, AProductStaysOnTheDeviceWhenItsGroupCannot) {
  for (const char* step : {"unary(%p) {function = sin}", "binary(%p, %p)", "binary(%p, %none)"}) {
    const std::string steps = steps_of(format(R"(graph (%x: float32[1,3], %none: float32[0,1]) {{
      %w = constant float32[3,3] random 1 %y = fused {{ %p = matmul(%x, %w) %r = {} yield %r }} yield %y }})",
                                              step));
    EXPECT_TRUE(steps.starts_with("upload, matmul")) << steps;
  }
}

TEST_P(OpenClKernels, ChecksIndicesThatTheDeviceMade) {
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

TEST(OpenCl, DivisorsAreExact) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const int64_t size = 1 + (random() >> (2 + trial % 30));
    const Divisor divisor = divisor_of(size);
    for (const uint64_t number : {int64_t{INT32_MAX}, INT32_MAX / size * size - 1, size, size - 1}) {
      ASSERT_EQ(((number * divisor.magic >> 32) + number) >> divisor.shift, number / size) << size;
    }
  }
}

TEST(OpenCl, EveryCandidateForAGpuMultipliesRightly) {
  const auto graph = std::move(ir::parse(R"(graph (%x: float32[1,5,3,7]) {
    %w = constant float32[2,2,7,70] random 1 %y = conv(%x, %w) yield %y })")[0]);
  const Tensors inputs = test::random_inputs(*graph);
  const Hardware gpu{.kind = "GPU", .local_bytes = 32 << 10, .most_group_items = 256, .has_local_memory = true};
  for (const Tuning& tuning : candidates_for(gpu)) {
    Programs programs(test_context(), tuning);
    programs.build_product(TileShape::kUsual, false);
    Tensors outputs;
    make_device("opencl", programs, {.isolates_tensors = true})
        ->prepare(*graph)
        ->open_streams(1, 1)[0]
        ->run(test::views(inputs), outputs);
    EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs)));
  }
}

TEST(OpenCl, CandidatesKeepToTheDevicesLimits) {
  for (const int64_t items : {1, 32, 64, 128}) {
    const std::vector<Tuning> candidates =
        candidates_for({.kind = "GPU", .local_bytes = 32 << 10, .most_group_items = items, .has_local_memory = true});
    EXPECT_FALSE(candidates.empty());
    for (const Tuning& tuning : candidates) EXPECT_LE(tuning.tile.items(), items);
  }
}

TEST(OpenCl, TuningIsRedoneWhenAnyKernelChanges) {
  const std::string key = tuning_key(test_context().hardware());
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator(OPENCL_KERNELS)) {
    EXPECT_NE(key.find(dfp::InputFile(file.path()).read_all()), std::string::npos) << file;
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(OpenCl, Float32WorksWhereHalfPrecisionDoesNotBuild) {
  Hardware boasting = test_context().hardware();
  if (std::exchange(boasting.has_half, true)) GTEST_SKIP() << "this device builds it";
  const test::TemporaryFolder cache;
  const test::ScopedVariable variable("MXFLOW_CACHE_DIR", cache.path());
  const Context context(boasting);
  Programs programs(context, tune(context));
  programs.build_all();
  EXPECT_NE(programs.try_to_build_half().value_or("").find("cannot build the kernels"), std::string::npos);
  const auto graph = std::move(ir::parse("graph (%x: float32[20,20]) { %y = matmul(%x, %x) yield %y }")[0]);
  const Tensors inputs = test::random_inputs(*graph);
  Tensors outputs;
  make_device("opencl", programs, {})->prepare(*graph)->open_streams(1, 1)[0]->run(test::views(inputs), outputs);
  EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs)));
}

TEST(OpenCl, AFailedBuildGivesTheCompilersWords) {
  EXPECT_TRUE(test::fails_with("undeclared identifier 'nothing'",
                               [] { test_context().build("kernel void k() { nothing; }"); }));
}

// A test of its own looks for Oclgrind's complaints about this, to show that their absence elsewhere means something.
TEST(Oclgrind, DISABLED_SeesARaceAndAWritePastTheEnd) {
  const Owned<cl_program> program =
      test_context().build("kernel void k(global int* x, uint block) { x[0] = get_local_id(0); x[1] = 0; }");
  CommandQueue queue(test_context(), true);
  const std::array outputs{RemotePlace{.bytes = sizeof(int)}};
  EXPECT_GT(queue.time([&] { queue.run(Launch{program.get(), "k", 1, 2}.output(), {}, outputs); }).count(), 0);
}

}  // namespace
}  // namespace mxflow::runtime::opencl
