// The limits on memory, time and a model's size.
#include "dfp-format/base/limits.h"

#include "dfp-format/platform/linux/cgroups.h"
#include "tests/support/networks.h"
#include "tests/support/onnx/onnx_model.h"

#include <filesystem>

namespace mxflow {
namespace {

using test::fails_as;
using test::Tensors;

Tensors one(Tensor tensor) {
  Tensors tensors;
  tensors.push_back(std::move(tensor));
  return tensors;
}

Program program_of(const std::string& text) { return test::load(*ir::parse(text)[0]); }

TEST(Limits, MemoryBoundsAFrameButNotTheOutputsThatTheCallerKeeps) {
  Session session(program_of(R"(graph (%n: int64[1]) {
    %one = constant float32[] [1.0] %a = expand(%one, %n) %y = binary(%a, %a) yield %y })"),
                  {.limits = {.max_memory = 1 << 20}});
  std::vector<Tensors> kept(8);
  for (const int64_t count : {int64_t{200'000}, int64_t{1} << 40}) {
    EXPECT_TRUE(fails_as(ErrorKind::kResource, "the limit is 1.0",
                         [&] { session.run(test::views(one(test::ints({1}, {count}))), kept[0]); }));
  }
  for (Tensors& outputs : kept) {
    session.run(test::views(one(test::ints({1}, {100'000}))), outputs);
    EXPECT_EQ(outputs[0].elements<float>().back(), 2);
  }
}

// Each frame's tables take over a tenth of the limit.
TEST(Limits, TheTablesOfEarlierShapesLeaveRoom) {
  for (const char* text : {R"(graph (%x: float32[?0,1,1]) {
         %scales = constant float32[3] [2.0, 1.0, 1.0] %y = resize(%x, _, %scales) {mode = linear} yield %y })",
                           "graph (%x: float32[?0,1,1]) { %y = matmul(%x, %x) yield %y }"}) {
    Session session(program_of(text), {.limits = {.max_memory = 2 << 20}});
    Tensors outputs;
    for (int64_t length = 15'000; length < 15'020; ++length) {
      EXPECT_NO_THROW(
          session.run(test::views(one(test::random_tensor(ElementType::kFloat32, {length, 1, 1}, 1))), outputs));
    }
  }
}

TEST(Limits, MemoryBoundsWeightsAndCompiling) {
  const std::string text = test::dense_chain(1, 512);
  const Limits limits{.max_memory = 1 << 19};
  EXPECT_TRUE(fails_as(ErrorKind::kResource, "out of memory", [&] { test::compile_text(text, {.limits = limits}); }));
  EXPECT_TRUE(fails_as(ErrorKind::kResource, "out of memory", [&] { Session(program_of(text), {.limits = limits}); }));
}

TEST(Limits, MemoryBoundsTheGraphToo) {
  std::string text = "graph (%v0: float32[1]) {";
  for (int node = 0; node < 3000; ++node) text += fmt::format(" %v{} = unary(%v{})", node + 1, node);
  EXPECT_TRUE(fails_as(ErrorKind::kResource, "out of memory",
                       [&] { test::compile_text(text + " yield %v3000 }", {.limits = {.max_memory = 1 << 20}}); }));
}

// The layers share 16 MiB of weights, and the pieces of all would take 1.3 GiB.
TEST(Limits, AModelFarTooLargeForTheAcceleratorIsNotCutUp) {
  const Compilation compilation = test::compile_text(test::dense_chain(81, 2048), {.limits = {.max_memory = 64 << 20}});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "even at 4 bits", compilation.report().models[0].refusal);
}

TEST(Limits, TheSimulatorKeepsToThem) {
  const Program program = test::program_of(
      "graph (%x: float32[1,500,500,8]) { %w = constant float32[1,1,8,8] random 1 %y = conv(%x, %w) yield %y }");
  EXPECT_TRUE(test::fails_with("the limit is 1.0",
                               [&] { Session(program, {.device = "sim", .limits = {.max_memory = 1 << 20}}); }));
}

TEST(Limits, TheTimeoutEndsAnEndlessLoopAndTheSessionGoesOn) {
  Session session(program_of(R"(graph (%n: int64[]) {
    %true = constant bool[] [1]
    %y = loop(%n, %true, %n) (%i: int64[], %last: int64[]) { yield %true, %i }
    yield %y })"),
                  {.limits = {.timeout_ms = 300}});
  Tensors outputs;
  EXPECT_TRUE(fails_as(ErrorKind::kResource, "timeout of 300 ms",
                       [&] { session.run(test::views(one(test::ints({}, {INT64_MAX}))), outputs); }));
  session.run(test::views(one(test::ints({}, {3}))), outputs);
  EXPECT_TRUE(test::near(outputs[0], test::ints({}, {2})));
}

// Each would take hours.
TEST(Limits, TheTimeoutEndsOneLongLayer) {
  const Program program = program_of(R"(graph (%x: float32[1,1,1]) {
    %image = constant int64[3] [1, 8000000, 1]
    %taps = constant int64[3] [100000, 1, 1]
    %a = expand(%x, %image) %w = expand(%x, %taps) %y = conv(%a, %w) yield %y })");
  for (const char* device : {"cpu", "reference"}) {
    EXPECT_TRUE(fails_as(ErrorKind::kResource, "timeout", [&] {
      test::run(program, one(test::floats({1, 1, 1}, {1})), {.device = device, .limits = {.timeout_ms = 500}});
    }));
  }
}

// Each would take from minutes to hours.
TEST(Limits, TheTimeoutEndsEveryKindOfLayerOnAnyThread) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[3] [1, 400000, 16]",
       "%t = constant int64[3] [200000, 1, 16] %w = expand(%x, %t) %y = conv(%a, %w) {groups = 16}"},
      {"[4] [1, 16, 32768, 16]",
       "%t = constant int64[4] [1, 32767, 1, 16] %w = expand(%x, %t) %c = conv(%a, %w) {groups = 16, padding = "
       "same_upper} %y = softmax(%c)"},
      {"[3] [1, 1, 1]", "%w = constant float32[400000,1,1] [0.5] %y = conv_transpose(%a, %w) {strides = [400000]}"},
      {"[2] [2, 1000000]", "%s = constant int64[2] [1000000, 1] %y = resize(%a, _, _, %s) {mode = linear}"},
      {"[4] [1, 1, 1, 1000000]",
       "%b = constant float32[1,4] [0.0, 0.0, 1.0, 1.0] %i = constant int64[1] [0] %y = roi_align(%a, %b, %i) {samples "
       "= 4096}"}};
  for (const auto& [shape, nodes] : cases) {
    const Program program = program_of(
        fmt::format("graph (%x: float32[]) {{ %n = constant int64{} %a = expand(%x, %n) {} yield %y }}", shape, nodes));
    for (const int threads : {1, 3}) {
      EXPECT_TRUE(fails_as(ErrorKind::kResource, "timeout", [&] {
        test::run(program, one(test::floats({}, {1})),
                  {.device = "cpu", .threads = threads, .limits = {.timeout_ms = 200}});
      })) << nodes;
    }
  }
}

TEST(Limits, MemoryBoundsAKernelsTables) {
  for (const std::string nodes : {"%a = constant int64[] [0] %n = constant int64[] [100003] %y = dft(%x, %a, %n)",
                                  "%s = constant int64[2] [200000, 1] %y = resize(%x, _, _, %s) {mode = cubic}"}) {
    Session session(program_of("graph (%x: float32[2,1]) { " + nodes + " yield %y }"),
                    {.limits = {.max_memory = 4 << 20}});
    EXPECT_TRUE(fails_as(ErrorKind::kResource, "out of memory", [&] {
      session.stream(0).prepare(test::views(one(test::floats({2, 1}, {1, 2}))));
    })) << nodes;
  }
}

TEST(Limits, TheTimeoutEndsACompilation) {
  const auto wait = [](const Stage& /*stage*/) {
    for (const int64_t start = dfp::coarse_time_ms(); dfp::coarse_time_ms() < start + 20;) {
    }
  };
  EXPECT_TRUE(fails_as(ErrorKind::kResource, "timeout of 10 ms", [&] {
    test::compile_text(test::classifier(), {.limits = {.timeout_ms = 10}, .on_stage = wait});
  }));
}

TEST(Limits, FunctionsThatUnfoldTooFarAreCountedAndNotUnfolded) {
  test::OnnxModel model;
  for (int level = 0; level < 25; ++level) {
    const std::string inner = level > 0 ? fmt::format("op_type: 'F{}' domain: 'local'", level - 1) : "op_type: 'Neg'";
    model.model(
        fmt::format("functions {{ name: 'F{0}' domain: 'local' input: 'a' output: 'c' "
                    "node {{ input: 'a' output: 'b' {1} }} node {{ input: 'b' output: 'c' {1} }} }}",
                    level, inner));
  }
  model.input("x", "[1]").node("y = local.F24(x)").output("y");
  EXPECT_TRUE(fails_as(ErrorKind::kResource, "once its functions are unfolded", [&] { model.import(); }));
}

TEST(Limits, TooManyNodesAreRefusedBeforeTheyAreParsed) {
  std::string bytes = test::OnnxModel().bytes();
  // A message's fields may come again, and then add up: each of these is a graph of one empty node.
  for (int64_t node = 0; node <= dfp::kMaxNodes; ++node) bytes.append("\x3a\x02\x0a\x00", 4);
  EXPECT_TRUE(test::fails_with("model: the model has more than 1048576 nodes",
                               [&] { importer::import_bytes(bytes, "model"); }));
}

TEST(Limits, MemoryIsTheLeastOfTheCgroups) {
  const test::TemporaryFolder root;
  for (const char* folder : {"proc/self", "sys/fs/cgroup/a/b"}) std::filesystem::create_directories(root.path(folder));
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("sys/fs/cgroup/a/b/memory.max", "max\n");
  const auto allowed = [&] { return platform::memory_within_cgroups(8000, 900, root.path()); };
  EXPECT_EQ(allowed(), 8900);
  root.write("sys/fs/cgroup/a/memory.max", "5000\n");
  root.write("sys/fs/cgroup/a/memory.swap.max", "max\n");
  EXPECT_EQ(allowed(), 5900);
  root.write("sys/fs/cgroup/a/memory.swap.max", "200\n");
  EXPECT_EQ(allowed(), 5200);
  root.write("sys/fs/cgroup/a/b/memory.swap.max", "0\n");
  EXPECT_EQ(allowed(), 5000);
}

TEST(Limits, CgroupV1BoundsMemoryAndSwapTogether) {
  const test::TemporaryFolder root;
  for (const char* folder : {"proc/self", "sys/fs/cgroup/memory"})
    std::filesystem::create_directories(root.path(folder));
  root.write("proc/self/cgroup", "7:memory:/\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "5300\n");
  EXPECT_EQ(platform::memory_within_cgroups(8000, 900, root.path()), 5300);
}

}  // namespace
}  // namespace mxflow
