// What only the opencl device has: its tuning and its compiler.
#include <filesystem>

#include "dfp-format/base/file.h"
#include "runtime/devices/gpu/command_queue.h"
#include "runtime/devices/gpu/opencl/tuning.h"
#include "tests/runtime/devices/gpu_devices.h"
#include "tests/runtime/devices/kernel_test.h"
#include "tests/support/networks.h"

namespace mxflow::runtime::opencl {
namespace {

using gpu::make_device;
using gpu::Programs;
using gpu::test_context;
using gpu::Tuning;

TEST(OpenCl, EveryCandidateForAGpuMultipliesRightly) {
  const auto graph = std::move(ir::parse(R"(graph (%x: float32[1,5,3,7]) {
    %w = constant float32[2,2,7,70] random 1 %y = conv(%x, %w) yield %y })")[0]);
  const Tensors inputs = test::random_inputs(*graph);
  const Hardware gpu{.kind = "GPU", .local_bytes = 32 << 10, .most_group_items = 256, .has_local_memory = true};
  for (const Tuning& tuning : candidates_for(gpu)) {
    Programs programs(test_context(), tuning);
    programs.build_product(gpu::TileShape::kUsual, false);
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
  for (const auto& file : std::filesystem::directory_iterator(GPU_KERNELS)) {
    if (file.path().filename() == "cuda.cl") continue;
    EXPECT_NE(key.find(dfp::InputFile(file.path().string()).read_all()), std::string::npos) << file;
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST(OpenCl, Float32WorksWhereHalfPrecisionDoesNotBuild) {
  Hardware boasting = test_context().hardware();
  if (std::exchange(boasting.has_half, true)) GTEST_SKIP() << "this device builds it";
  const test::TemporaryFolder cache;
  const test::ScopedVariable variable("MXFLOW_CACHE", cache.path());
  const Context context(boasting);
  Programs programs(context, tune(context));
  programs.build_all();
  EXPECT_TRUE(test::fails_with("cannot build the kernels", [&] { programs.build_half(); }));
  const auto graph = std::move(ir::parse("graph (%x: float32[20,20]) { %y = matmul(%x, %x) yield %y }")[0]);
  const Tensors inputs = test::random_inputs(*graph);
  Tensors outputs;
  make_device("opencl", programs, {})->prepare(*graph)->open_streams(1, 1)[0]->run(test::views(inputs), outputs);
  EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs)));
}

TEST(OpenCl, AFailedBuildGivesTheCompilersWords) {
  EXPECT_TRUE(test::fails_with("undeclared identifier 'nothing'",
                               [] { test_context().compile("kernel void k() { nothing; }"); }));
}

// A test of its own looks for Oclgrind's complaints about this, to show that their absence elsewhere means something.
TEST(Oclgrind, DISABLED_SeesARaceAndAWritePastTheEnd) {
  const std::unique_ptr<gpu::Module> program =
      test_context().compile("kernel void k(global int* x, uint block) { x[0] = get_local_id(0); x[1] = 0; }");
  gpu::CommandQueue queue(test_context(), true);
  const std::array outputs{RemotePlace{.bytes = sizeof(int)}};
  EXPECT_GT(
      queue.time([&] { queue.run(gpu::Launch{{program.get(), "k", 1, 2}}.output(), {.outputs = outputs}); }).count(),
      0);
}

}  // namespace
}  // namespace mxflow::runtime::opencl
