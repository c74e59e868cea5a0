// What mxrun works out from a run: statistics, comparisons, profiles, the trace's cap and the progress line.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>

#include "dfp-format/base/file.h"
#include "tests/support/harness.h"
#include "tools/cli/progress.h"
#include "tools/mxrun/comparison.h"
#include "tools/mxrun/latency.h"
#include "tools/mxrun/profile.h"
#include "tools/mxrun/trace.h"

namespace mxflow::tools {
namespace {

using namespace std::chrono_literals;
using test::floats;
using test::ints;

TEST(Latency, FewFrames) {
  LatencyHistogram histogram;
  histogram.add(1234567ns);
  EXPECT_DOUBLE_EQ(histogram.summary().median, 1.234567);
  EXPECT_DOUBLE_EQ(histogram.summary().p99, 1.234567);
  for (const auto time : {2ms, 4ms, 100ms}) histogram.add(time);
  EXPECT_NEAR(histogram.summary().median, 3, 0.0015);
  EXPECT_NEAR(histogram.summary().p99, 100, 0.05);
}

TEST(Latency, MergedStreamsAgreeWithASortedList) {
  std::mt19937 random(1);
  std::vector<LatencyHistogram> streams(3);
  std::vector<double> times;
  double total = 0;
  for (int frame = 0; frame < 10'000; ++frame) {
    const uint64_t bits = random();
    const std::chrono::nanoseconds time(bits >> random() % 24);
    streams[frame % 2].add(time);
    total += times.emplace_back(milliseconds(time));
  }
  std::sort(times.begin(), times.end());
  LatencyHistogram all;
  for (const LatencyHistogram& stream : streams) all.merge(stream);
  const LatencySummary summary = all.summary();
  EXPECT_NEAR(summary.mean / (total / 10'000), 1, 1e-9);
  EXPECT_DOUBLE_EQ(summary.min, times.front());
  EXPECT_DOUBLE_EQ(summary.max, times.back());
  EXPECT_NEAR(summary.median / ((times[4999] + times[5000]) / 2), 1, 5e-4);
  EXPECT_NEAR(summary.p99 / times[9899], 1, 5e-4);
}

TEST(Comparison, TheErrorIsAShareOfTheLargestExpectedValue) {
  const Tensor expected = floats({2}, {-1024, 0});
  EXPECT_EQ(compare(floats({2}, {-1024, 0.25}), expected, {}).error, 0.25 / 1024);
  EXPECT_EQ(compare(floats({2}, {-1024, 0.25}), expected, {}).problem, "");
  EXPECT_EQ(compare(floats({2}, {-1024, 0.5}), expected, {}).problem, "error 4.88e-04 is past the tolerance of 0.0003");
  EXPECT_EQ(compare(floats({2}, {-1024, 0.5}), expected, 1e-3).problem, "");
  EXPECT_EQ(compare(floats({1}, {0.5}), floats({1}, {0}), {}).error, 0.5);
  EXPECT_EQ(compare(floats({0}, {}), floats({0}, {}), 0).problem, "");
}

TEST(Comparison, SpecialValuesTypesAndShapesMustMatch) {
  EXPECT_EQ(compare(floats({3}, {NAN, INFINITY, 3}), floats({3}, {NAN, INFINITY, 2}), {}).error, 0.5);
  EXPECT_EQ(compare(floats({2}, {1, NAN}), floats({2}, {1, 2}), 1e9).problem, "element 1 is nan, expected 2");
  EXPECT_EQ(compare(floats({1}, {1}), floats({1}, {NAN}), 1e9).problem, "element 0 is 1, expected nan");
  EXPECT_EQ(compare(floats({1}, {-INFINITY}), floats({1}, {INFINITY}), 1).problem, "element 0 is -inf, expected inf");
  EXPECT_EQ(compare(floats({1}, {1}), floats({}, {1}), {}).problem, "got float32[1], expected float32[]");
  EXPECT_EQ(compare(floats({1}, {1}), ints({1}, {1}), {}).problem, "got float32[1], expected int64[1]");
}

TEST(Comparison, IntegersMustBeEqualUnlessAToleranceIsGiven) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  EXPECT_NE(compare(ints({1}, {kLarge + 1}), ints({1}, {kLarge}), {}).problem, "");
  EXPECT_EQ(compare(ints({1}, {kLarge}), ints({1}, {kLarge}), {}).problem, "");
  EXPECT_EQ(compare(ints({2}, {100, -1}), ints({2}, {100, 1}), 0.02).problem, "");
}

TEST(Profile, AveragesOverStreamsAndAddsUpKernels) {
  const std::vector<Layer> layers{{.name = "a", .kernel = "copy", .bytes = 4e6},
                                  {.name = "b", .kernel = "matmul", .flops = 6e6},
                                  {.name = "c", .kernel = "matmul", .flops = 6e6}};
  Profiler profiler(3);
  for (const int stream : {1, 2, 2}) {
    for (size_t position = 0; position < 3; ++position) {
      profiler.add(stream, {position, layers[position], {}, Clock::time_point((position + 1) * 1ms)});
    }
  }
  const Profile profile = profiler.profile(3);
  ASSERT_EQ(profile.layers.size(), 3);
  EXPECT_EQ(profile.layers[1].name, "b");
  EXPECT_DOUBLE_EQ(profile.layers[0].gigabytes_per_second(), 4);
  EXPECT_DOUBLE_EQ(profile.layers[1].gflops_per_second(), 3);
  EXPECT_DOUBLE_EQ(profile.layers[2].share, 0.5);
  ASSERT_EQ(profile.kernels.size(), 2);
  EXPECT_EQ(profile.kernels[0].layers, 2);
  EXPECT_DOUBLE_EQ(profile.kernels[0].milliseconds, 5);
  EXPECT_DOUBLE_EQ(profile.total.gflops_per_second(), 2);
}

TEST(Profile, CountsEachRunOfALayerWithTheWorkThatItDid) {
  constexpr size_t kFar = size_t{1} << 40;
  const Clock::time_point end(1ms);
  Profiler profiler(2);
  profiler.add(0, {kFar, {.name = "body", .kernel = "matmul", .output_shape = {1, 8}, .flops = 2e6}, {}, end});
  profiler.add(0, {kFar, {.name = "body", .kernel = "matmul", .output_shape = {2, 8}, .flops = 4e6}, {}, end});
  profiler.add(0, {9, {.name = "any", .kernel = "copy", .output_shape = {1}}, {}, end});
  profiler.add(1, {9, {.name = "any", .kernel = "copy", .output_shape = {1, 1}}, {}, end});
  profiler.add(1, {7, {.name = "branch", .kernel = "copy", .output_shape = {3}}, {}, end});
  profiler.add(1, {kFar, {.name = "body", .kernel = "matmul", .output_shape = {6, 8}, .flops = 12e6}, {}, end});
  profiler.add(1, {kFar, {.name = "body", .kernel = "dot", .output_shape = {1, 1}, .flops = 3e6}, {}, end});
  const Profile profile = profiler.profile(2);
  using Sizes = std::vector<std::optional<int64_t>>;
  ASSERT_EQ(profile.layers.size(), 4);
  EXPECT_EQ(profile.layers[0].name, "branch");
  EXPECT_EQ(profile.layers[0].runs, 0.5);
  EXPECT_EQ(profile.layers[0].output_shape, Sizes{3});
  EXPECT_EQ(profile.layers[1].output_shape, std::nullopt);
  EXPECT_EQ(profile.layers[2].output_shape, (Sizes{std::nullopt, 8}));
  EXPECT_EQ(profile.layers[2].runs, 1.5);
  EXPECT_DOUBLE_EQ(profile.layers[2].milliseconds, 1.5);
  EXPECT_DOUBLE_EQ(profile.layers[2].gflops_per_second(), 6);
  EXPECT_EQ(profile.layers[3].kernel, "dot");
  EXPECT_EQ(profile.total.layers, 3);
  EXPECT_DOUBLE_EQ(profile.total.flops, 10.5e6);
}

TEST(Trace, DescribesEachRunAndKeepsTheStartOfAFrameThatIsTooLong) {
  Trace trace(1, 4);
  for (const int64_t size : {1, 1, 2}) {
    trace.add(0, {size_t{1} << 40, {.name = "body", .output_shape = {size}}, {}, {}});
  }
  for (int run = 0; run < 5; ++run) trace.add(0, {3, {.name = "head"}, {}, {}});
  trace.add({0, 0, {}, {}});
  EXPECT_EQ(trace.frames_kept(), 0);
  const test::TemporaryFolder folder;
  trace.write(folder.path("t.json"), "model");
  const auto file = nlohmann::json::parse(dfp::InputFile(folder.path("t.json")).read_all());
  std::string runs;
  for (const auto& event : file.at("traceEvents")) {
    if (event.at("ph") == "X") runs += event.value("name", "") + event.at("args").value("output_shape", "");
  }
  EXPECT_EQ(runs, "body[1]body[1]body[2]head[]");
}

TEST(Trace, KeepsWholeFramesUpToItsCap) {
  const Layer layer;
  for (const auto& [cap, kept] : {std::pair{12, 2}, {16, 2}, {18, 3}, {4, 0}}) {
    Trace trace(2, cap);
    for (int frame = 0; frame < 5; ++frame) {
      for (size_t position = 0; position < 2; ++position) trace.add(0, {position, layer, {}, {}});
      trace.add({0, frame, {}, {}});
    }
    EXPECT_EQ(trace.frames_kept(), kept) << cap;
  }
}

TEST(Progress, ShowsRateAndTimeLeftWithinTheTerminal) {
  EXPECT_EQ(progress_line("running", 400, 1000, 50, 70), "running [====      ]  40%  400/1000  8.0 FPS  1:15 left");
  EXPECT_EQ(progress_line("running", 1, 100, 40, 60), "running   1%  1/100  0.0 FPS  1:06:00 left");
  EXPECT_EQ(progress_line("running", 0, 100, 1, 60), "running   0%  0/100");
  EXPECT_EQ(progress_line("running", 400, 1000, 50, 13), "running  40%");
}

}  // namespace
}  // namespace mxflow::tools
