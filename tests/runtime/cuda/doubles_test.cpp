// The doubles of NVIDIA's libraries compute real results, and catch the faults that they are there to catch.
#include <cublasLt.h>
#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <nvrtc.h>

#include <bit>
#include <cmath>
#include <filesystem>
#include <thread>

#include "tests/runtime/cuda/doubles/control.h"

namespace {

void* symbol_of_double(const std::string& name) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "cuda-doubles";
  const char* library = name.starts_with("nvrtc")    ? "libnvrtc.so.13"
                        : name.starts_with("cublas") ? "libcublasLt.so.13"
                                                     : "libcuda.so.1";
  void* symbol = dlsym(dlopen((folder / library).c_str(), RTLD_NOW), name.c_str());
  if (!symbol) throw std::runtime_error("the doubles lack " + name);
  return symbol;
}

// The second step lets the headers add a version to the name.
#define DOUBLE_BY_SYMBOL(symbol) reinterpret_cast<decltype(&(symbol))>(symbol_of_double(#symbol))
#define DOUBLE(function) DOUBLE_BY_SYMBOL(function)
#define SUCCEEDS(function, ...) EXPECT_EQ(DOUBLE(function)(__VA_ARGS__), 0)

constexpr const char* kDoubleKernels = R"(
#define KERNEL extern "C" __global__ void
KERNEL __launch_bounds__(4) reverse(int add, float* x) {
  __shared__ float all[4];
  all[threadIdx.x] = x[blockIdx.x * 4 + threadIdx.x];
  __syncthreads();
  x[blockIdx.x * 4 + threadIdx.x] = all[3 - threadIdx.x] + add;
}
KERNEL store(int index, float* x) { x[index] = 1; }
KERNEL store_wide(int index, float* x) { *(double*)(x + index) = 1; }
KERNEL diverge(int below, float*) { if (threadIdx.x < below) __syncthreads(); }
)";

std::string compile_with_double(const char* source) {
  nvrtcProgram program = nullptr;
  const char* option = "--gpu-architecture=sm_80";
  size_t size = 0;
  SUCCEEDS(nvrtcCreateProgram, &program, source, "kernels.cu", 0, nullptr, nullptr);
  SUCCEEDS(nvrtcCompileProgram, program, 1, &option);
  SUCCEEDS(nvrtcGetCUBINSize, program, &size);
  std::string cubin(size, 0);
  SUCCEEDS(nvrtcGetCUBIN, program, cubin.data());
  SUCCEEDS(nvrtcDestroyProgram, &program);
  return cubin;
}

class Doubles : public testing::Test {
 protected:
  using Floats = std::vector<float>;
  static constexpr size_t kBytes = 8 * sizeof(float);

  void SetUp() override {
    static const std::string cubin = compile_with_double(kDoubleKernels);
    CUcontext context = nullptr;
    SUCCEEDS(cuInit, 0);
    SUCCEEDS(cuDevicePrimaryCtxRetain, &context, 0);
    SUCCEEDS(cuCtxPushCurrent, context);
    SUCCEEDS(cuModuleLoadData, &module_, cubin.data());
    SUCCEEDS(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    SUCCEEDS(cuMemAlloc, &x_, kBytes);
    SUCCEEDS(cuMemcpyHtoDAsync, x_, Floats({0, 1, 2, 3, 4, 5, 6, 7}).data(), kBytes, stream_);
  }

  void TearDown() override {
    SUCCEEDS(cuStreamSynchronize, stream_);
    SUCCEEDS(cuStreamDestroy, stream_);
    SUCCEEDS(cuMemFree, x_);
    SUCCEEDS(cuModuleUnload, module_);
    SUCCEEDS(cuCtxPopCurrent, nullptr);
  }

  void launch(const char* name, int number, unsigned threads = 4, size_t bytes = 16) {
    struct {
      int number;
      CUdeviceptr x;
    } parameters = {number, x_};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, nullptr};
    CUfunction function = nullptr;
    SUCCEEDS(cuModuleGetFunction, &function, module_, name);
    SUCCEEDS(cuLaunchKernel, function, 2, 1, 1, threads, 1, 1, 0, stream_, nullptr, extra);
  }

  Floats download(CUdeviceptr address) {
    Floats values(8);
    SUCCEEDS(cuMemcpyDtoHAsync, values.data(), address, kBytes, stream_);
    SUCCEEDS(cuStreamSynchronize, stream_);
    return values;
  }

  Floats run(const char* name, int number) {
    launch(name, number);
    return download(x_);
  }

  CUgraphExec capture(const std::function<void()>& work) {
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    SUCCEEDS(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    work();
    SUCCEEDS(cuStreamEndCapture, stream_, &graph);
    SUCCEEDS(cuGraphInstantiateWithFlags, &executable, graph, 0);
    SUCCEEDS(cuGraphDestroy, graph);
    return executable;
  }

  // The 2 x 2 matrix at an offset in x, times itself.
  Floats square(size_t offset, cublasComputeType_t compute) {
    cublasLtHandle_t library = nullptr;
    cublasLtMatmulDesc_t operation = nullptr;
    cublasLtMatrixLayout_t layout = nullptr;
    CUdeviceptr output = 0;
    const float one = 1;
    const float zero = 0;
    const auto* a = std::bit_cast<const void*>(x_ + offset);
    SUCCEEDS(cuMemAlloc, &output, kBytes);
    SUCCEEDS(cublasLtCreate, &library);
    SUCCEEDS(cublasLtMatmulDescCreate, &operation, compute, CUDA_R_32F);
    SUCCEEDS(cublasLtMatrixLayoutCreate, &layout, CUDA_R_32F, 2, 2, 2);
    SUCCEEDS(cublasLtMatmul, library, operation, &one, a, layout, a, layout, &zero, nullptr, layout,
             std::bit_cast<void*>(output), layout, nullptr, nullptr, 0, stream_);
    SUCCEEDS(cublasLtMatrixLayoutDestroy, layout);
    SUCCEEDS(cublasLtMatmulDescDestroy, operation);
    SUCCEEDS(cublasLtDestroy, library);
    const Floats values = download(output);
    SUCCEEDS(cuMemFree, output);
    return {values.begin(), values.begin() + 4};
  }

  CUmodule module_ = nullptr;
  CUstream stream_ = nullptr;
  CUdeviceptr x_ = 0;
};

TEST_F(Doubles, RunKernelsWithBarriers) { EXPECT_EQ(run("reverse", 10), Floats({13, 12, 11, 10, 17, 16, 15, 14})); }

TEST_F(Doubles, RunOnlyTheWorkThatIsWaitedFor) {
  Floats values(8);
  SUCCEEDS(cuMemcpyDtoH, values.data(), x_, kBytes);
  EXPECT_TRUE(std::isnan(values[7]));

  CUevent event = nullptr;
  SUCCEEDS(cuEventCreate, &event, 0);
  SUCCEEDS(cuEventRecord, event, stream_);
  SUCCEEDS(cuStreamWaitEvent, nullptr, event, 0);
  SUCCEEDS(cuEventDestroy, event);
  SUCCEEDS(cuMemcpyDtoH, values.data(), x_, kBytes);
  EXPECT_EQ(values[7], 7);
}

TEST_F(Doubles, ReplayGraphsAsTheyWereCaptured) {
  CUgraphExec graph = capture([&] { launch("reverse", 1); });
  SUCCEEDS(cuGraphLaunch, graph, stream_);
  SUCCEEDS(cuGraphLaunch, graph, stream_);
  SUCCEEDS(cuGraphExecDestroy, graph);
  EXPECT_EQ(download(x_), Floats({2, 3, 4, 5, 6, 7, 8, 9}));
}

TEST_F(Doubles, MultiplyAndRoundToTf32) {
  EXPECT_EQ(square(0, CUBLAS_COMPUTE_32F), Floats({2, 3, 6, 11}));
  SUCCEEDS(cuMemcpyHtoDAsync, x_, Floats({2049, 0, 0, 1}).data(), kBytes / 2, stream_);
  EXPECT_EQ(square(0, CUBLAS_COMPUTE_32F)[0], 2049 * 2049);
  EXPECT_EQ(square(0, CUBLAS_COMPUTE_32F_FAST_TF32)[0], 2050 * 2050);
  EXPECT_DEATH(square(16, CUBLAS_COMPUTE_32F), "A is not aligned to 256");
}

TEST_F(Doubles, CountFailAndSpoilOnRequest) {
  const int64_t allocations = DOUBLE(cuda_double_count)("allocations");
  CUdeviceptr y = 0;
  DOUBLE(cuda_double_fail)("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(DOUBLE(cuMemAlloc)(&y, 4), CUDA_ERROR_OUT_OF_MEMORY);
  SUCCEEDS(cuMemAlloc, &y, 4);
  EXPECT_EQ(DOUBLE(cuda_double_count)("allocations"), allocations + 1);
  SUCCEEDS(cuMemFree, y);

  setenv("CUDA_DOUBLE_WRONG_RESULTS", "1", 1);
  EXPECT_EQ(run("store", 2), Floats({0, 1, 2.5, 3, 4, 5, 6, 7}));
  unsetenv("CUDA_DOUBLE_WRONG_RESULTS");
}

TEST_F(Doubles, CatchFaultyKernelsAndLaunches) {
  EXPECT_DEATH(run("store", 8), "store: something was written outside");
  EXPECT_DEATH(run("store", 64), "store: an access was outside");
  EXPECT_DEATH(run("store_wide", 1), "misaligned");
  EXPECT_DEATH(run("diverge", 2), "did not all reach");
  EXPECT_DEATH(launch("reverse", 0, 8), "8 threads is too large");
  EXPECT_DEATH(launch("reverse", 0, 4, 12), "take 16 bytes, but the buffer has 12");
}

TEST_F(Doubles, CatchMisuseOfMemoryAndHandles) {
  EXPECT_DEATH(*std::bit_cast<volatile float*>(x_) = 0, "touched device memory");
  EXPECT_DEATH(download(x_ + 4), "takes 32 bytes, but its allocation has 28");
  EXPECT_DEATH(DOUBLE(cuMemFree)(x_), "queued work still uses");
  EXPECT_DEATH(DOUBLE(cuEventSynchronize)(reinterpret_cast<CUevent>(stream_)), "not that of a live event");
  EXPECT_DEATH(std::thread([&] { download(x_); }).join(), "no context is current");
}

TEST_F(Doubles, CatchMisuseOfGraphs) {
  CUdeviceptr y = 0;
  EXPECT_DEATH(capture([&] { DOUBLE(cuMemAlloc)(&y, 4); }), "this thread is capturing");
  EXPECT_DEATH(capture([&] { download(x_); }), "the stream is capturing");

  SUCCEEDS(cuMemAlloc, &y, kBytes);
  CUgraphExec graph = capture([&] { SUCCEEDS(cuMemcpyDtoDAsync, y, x_, kBytes, stream_); });
  SUCCEEDS(cuMemFree, y);
  EXPECT_DEATH(DOUBLE(cuGraphLaunch)(graph, stream_), "has been freed");
  SUCCEEDS(cuGraphExecDestroy, graph);
}

}  // namespace
