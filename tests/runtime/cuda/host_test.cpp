// The cuda device's calls, lifetimes and failures, as the doubles count and cause them.
#include <cublasLt.h>
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "tests/runtime/cuda/doubles/control.h"
#include "tests/support/devices.h"
#include "tests/support/harness.h"
#include "tests/support/networks.h"

namespace mxflow {
namespace {

class CudaHost : public ::testing::Test {
 protected:
  CudaHost() { open(); }

  void open(int streams = 1) { session.emplace(program, SessionOptions{.device = "cuda", .streams = streams}); }

  template <class Function>
  static Function* control(const char* name) {
    return reinterpret_cast<Function*>(dlsym(dlopen((test::cuda_doubles() + "/libcuda.so.1").c_str(), RTLD_NOW), name));
  }
  static int64_t count(const char* name) { return control<decltype(cuda_double_count)>("cuda_double_count")(name); }
  static void fail_next(const char* call, int status) {
    control<decltype(cuda_double_fail)>("cuda_double_fail")(call, status);
  }
  static int64_t growth(const char* name, const std::function<void()>& body) {
    const int64_t before = count(name);
    body();
    return count(name) - before;
  }

  void run(int64_t batch = 1, int frames = 1) {
    test::Tensors outputs;
    for (int frame = 0; frame < frames; ++frame) {
      const test::Tensors inputs = test::random_inputs(*graph, ++seed, batch);
      session->run(test::views(inputs), outputs);
      EXPECT_TRUE(test::near(outputs, test::run(*graph, inputs), 1e-4));
    }
  }

  test::ScopedVariable libraries{"MXFLOW_CUDA_LIBRARIES", test::cuda_doubles()};
  std::unique_ptr<ir::Graph> graph = std::move(ir::parse(R"(graph (%x: float32[?0,4,4,8]) {
    %w = constant float32[3,3,8,8] random 1 %m = constant float32[8,4] random 2
    %c = conv(%x, %w) %p = matmul(%c, %m) %y = softmax(%p) yield %y })")[0]);
  Program program = test::load(*graph);
  std::optional<Session> session;
  std::atomic<uint32_t> seed = 0;
};

TEST_F(CudaHost, ASteadyFrameIsOneGraphAndOneWait) {
  EXPECT_EQ(growth("captures", [&] { run(1, 2); }), 1);
  for (const auto& [name, expected] : {std::pair{"graph_launches", 1},
                                       {"cuStreamSynchronize", 1},
                                       {"kernel_launches", 0},
                                       {"products", 0},
                                       {"captures", 0},
                                       {"cuMemAlloc", 0},
                                       {"cuMemHostAlloc", 0},
                                       {"bytes_uploaded", 4 * 4 * 8 * 4},
                                       {"bytes_downloaded", 2 * 2 * 4 * 4}}) {
    EXPECT_EQ(growth(name, [&] { run(); }), expected) << name;
  }
}

TEST_F(CudaHost, EachShapeThatComesAgainGetsOneGraph) {
  run(3);
  EXPECT_EQ(growth("captures", [&] { run(2), run(1); }), 0);
  EXPECT_EQ(growth("captures",
                   [&] {
                     for (int round = 0; round < 3; ++round) run(1), run(2), run(3);
                   }),
            3);
}

TEST_F(CudaHost, ManyShapesCompileNothingAndKeepFewGraphs) {
  const int64_t compilations = count("compilations");
  EXPECT_LE(growth("executable_graphs",
                   [&] {
                     for (int64_t batch = 80; batch > 0; --batch) run(batch, 2);
                   }),
            64);
  EXPECT_EQ(count("compilations"), compilations);
}

TEST_F(CudaHost, ASessionGivesEverythingBack) {
  session.reset();
  for (const char* name : {"allocations", "pinned_blocks", "streams", "events", "graphs", "executable_graphs",
                           "modules", "programs", "cublas_objects"}) {
    const auto use = [&] {
      open(2);
      run(1, 3);
      run(200, 3);
      session.reset();
    };
    EXPECT_EQ(growth(name, use), 0) << name;
  }
}

TEST_F(CudaHost, AFailedCaptureIsTriedAgain) {
  for (const char* call :
       {"cuStreamBeginCapture", "cuLaunchKernel", "cuStreamEndCapture", "cuGraphInstantiateWithFlags"}) {
    open();
    run();
    fail_next(call, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_EQ(growth("graph_launches", [&] { run(1, 3); }), 2) << call;
  }
}

TEST_F(CudaHost, GivesUpCapturingAfterAFewFailuresOrIfToldTo) {
  const auto run_spoilt = [&] {
    for (int frame = 0; frame < 9; ++frame) {
      fail_next("cuStreamEndCapture", CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
      run();
    }
    fail_next("cuStreamEndCapture", 0);
  };
  EXPECT_EQ(growth("cuStreamBeginCapture", run_spoilt), 3);
  const test::ScopedVariable off("MXFLOW_CUDA_GRAPHS", "0");
  open();
  EXPECT_EQ(growth("cuStreamBeginCapture", [&] { run(1, 4); }), 0);
}

TEST_F(CudaHost, NvidiasSwitchForTf32LeavesFloat32Alone) {
  const test::ScopedVariable tf32("NVIDIA_TF32_OVERRIDE", "1");
  const auto product = std::move(ir::parse("graph (%x: float32[9,9]) { %y = matmul(%x, %x) yield %y }")[0]);
  const test::Tensors inputs = test::random_inputs(*product);
  EXPECT_TRUE(test::near(test::run(*product, inputs, "cuda"), test::run(*product, inputs), 1e-6));
}

TEST_F(CudaHost, AFailedCallIsAnErrorAndTheNextFrameWorks) {
  for (const auto& [call, words] : {std::pair{"cuMemAlloc", "for a frame's tensors"},
                                    {"cuMemHostAlloc", "pin memory"},
                                    {"cuMemcpyHtoDAsync", "upload"},
                                    {"cuLaunchKernel", "start a kernel"},
                                    {"cuMemcpyDtoHAsync", "download"},
                                    {"cuStreamSynchronize", "finish the frame"},
                                    {"cublasLtMatmul", "cuBLASLt cannot multiply"}}) {
    open();
    fail_next(call, std::string_view(call).starts_with("cublas") ? int{CUBLAS_STATUS_ALLOC_FAILED}
                                                                 : int{CUDA_ERROR_OUT_OF_MEMORY});
    try {
      run();
      ADD_FAILURE() << call;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kResource) << call;
      EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
    }
    run(1, 3);
  }
}

TEST_F(CudaHost, OwnKernelsStandInWhereALibraryHasNone) {
  fail_next("cublasLtMatmulAlgoGetHeuristic", CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(growth("products", [&] { run(); }), 0);
}

TEST_F(CudaHost, StreamsRunSideBySideFromAnyThread) {
  open(3);
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) thread = std::jthread([&] { run(1, 6), run(2, 6); });
}

TEST_F(CudaHost, AForkedChildGetsAnError) {
  run();
  const pid_t child = fork();
  if (child == 0) {
    const bool is_told = test::fails_with("spawn the process", [&] { run(); });
    session.reset();
    _exit(is_told ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace mxflow
