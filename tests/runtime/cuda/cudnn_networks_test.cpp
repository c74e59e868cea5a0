// mxflow's use of cuDNN, run on the doubles: numbers, the choice of engine, the cache, threads, captures and failures.
#include <cuda.h>
#include <cudnn_graph.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <thread>

#include "mxflow/error.h"
#include "runtime/devices/gpu/cuda/loader.h"
#include "runtime/devices/gpu/cuda/networks.h"
#include "tests/runtime/cuda/doubles/control.h"
#include "tests/support/networks.h"

namespace mxflow::runtime::cuda {
namespace {

// The second step lets the headers add a version to the name.
#define DRIVER_SYMBOL(symbol) find<decltype(symbol)>(#symbol)
#define DRIVER_DOES(function, ...) EXPECT_EQ(DRIVER_SYMBOL(function)(__VA_ARGS__), CUDA_SUCCESS)

class CudnnOnDoubles : public ::testing::Test {
 protected:
  using Floats = std::vector<float>;
  static constexpr size_t kBytes = 8192;

  // A stream, and a buffer for each argument.
  class Lane {
   public:
    Lane() {
      CUcontext context = nullptr;
      DRIVER_DOES(cuInit, 0);
      DRIVER_DOES(cuDevicePrimaryCtxRetain, &context, 0);
      DRIVER_DOES(cuCtxPushCurrent, context);
      DRIVER_DOES(cuStreamCreate, &handles.stream, CU_STREAM_NON_BLOCKING);
      for (void*& tensor : tensors) DRIVER_DOES(cuMemAlloc, reinterpret_cast<CUdeviceptr*>(&tensor), kBytes);
    }
    Lane(const Lane&) = delete;
    Lane& operator=(const Lane&) = delete;
    ~Lane() {
      DRIVER_DOES(cuStreamSynchronize, handles.stream);
      handles.by_library.clear();
      for (void* tensor : tensors) DRIVER_DOES(cuMemFree, reinterpret_cast<CUdeviceptr>(tensor));
      DRIVER_DOES(cuStreamDestroy, handles.stream);
      DRIVER_DOES(cuCtxPopCurrent, nullptr);
    }

    template <class Value = float>
    void put(gpu::RoutineArgument argument, const std::vector<Value>& values) {
      DRIVER_DOES(cuMemcpyHtoDAsync, reinterpret_cast<CUdeviceptr>(tensors[argument]), values.data(),
                  values.size() * sizeof(Value), handles.stream);
    }

    template <class Value = float>
    std::vector<Value> result(size_t count) {
      std::vector<Value> values(count);
      DRIVER_DOES(cuMemcpyDtoHAsync, values.data(), reinterpret_cast<CUdeviceptr>(tensors[gpu::kResult]),
                  count * sizeof(Value), handles.stream);
      DRIVER_DOES(cuStreamSynchronize, handles.stream);
      return values;
    }

    template <class Value = float>
    std::vector<Value> run(const std::unique_ptr<LibraryCall>& call, size_t count) {
      if (call == nullptr) return {};
      call->run(handles, tensors);
      return result<Value>(count);
    }

    StreamHandles handles;
    Tensors tensors{};
  };

  template <class Function>
  static Function* find(const char* name) {
    Function* function = nullptr;
    Library("the driver's double", {"libcuda.so.1"}, "").find(function, name);
    return function;
  }

  static int64_t count(const char* name) { return DRIVER_SYMBOL(cuda_double_count)(name); }

  // One channel, two taps and no pads.
  static gpu::ConvolutionShape line(int64_t wide = 4) {
    gpu::ConvolutionShape shape;
    shape.rank = 1;
    shape.axes[0] = {.wide = wide, .narrow = wide - 1, .kernel = 2};
    return shape;
  }

  void SetUp() override {
    lane_.put(gpu::kInput, {1, 2, 3, 4});
    lane_.put(gpu::kWeights, {1, 10});
  }

  const test::ScopedVariable folder_{"MXFLOW_CUDA_LIBRARIES",
                                     std::filesystem::read_symlink("/proc/self/exe").parent_path() / "cuda-doubles"};
  Lane lane_;
  std::unique_ptr<Cudnn> cudnn_ = open_cudnn();
};

TEST_F(CudnnOnDoubles, PadsMayDiffer) {
  gpu::ConvolutionShape shape = line();
  shape.axes[0].pad_begin = 1;
  shape.axes[0].narrow = 4;
  EXPECT_EQ(lane_.run(cudnn_->plan(shape), 4), Floats({10, 21, 32, 43}));
  std::swap(shape.axes[0].pad_begin, shape.axes[0].pad_end);
  EXPECT_EQ(lane_.run(cudnn_->plan(shape), 4), Floats({21, 32, 43, 4}));
}

TEST_F(CudnnOnDoubles, TransposesGoFromNarrowToWide) {
  gpu::ConvolutionShape shape = line();
  shape.is_transposed = true;
  EXPECT_EQ(lane_.run(cudnn_->plan(shape), 4), Floats({1, 12, 23, 30}));
}

TEST_F(CudnnOnDoubles, TheEpilogueKeepsNans) {
  gpu::ConvolutionShape shape = line();
  shape.epilogue = {true, true, true};
  lane_.put(gpu::kBias, {-30});
  lane_.put(gpu::kAddend, {1, 2, NAN});
  const Floats result = lane_.run(cudnn_->plan(shape), 3);
  ASSERT_EQ(result.size(), 3U);
  EXPECT_EQ(result[0], 0);
  EXPECT_EQ(result[1], 4);
  EXPECT_TRUE(std::isnan(result[2]));
}

TEST_F(CudnnOnDoubles, OnlyTf32RoundsTheFactors) {
  constexpr float kFine = 1 + 0x1p-20F;
  lane_.put(gpu::kWeights, {kFine, 0});
  gpu::ConvolutionShape shape = line();
  EXPECT_EQ(lane_.run(cudnn_->plan(shape), 1), Floats({kFine}));
  shape.precision = gpu::Precision::kTf32;
  EXPECT_EQ(lane_.run(cudnn_->plan(shape), 1), Floats({1}));
}

TEST_F(CudnnOnDoubles, HalvesGiveHalvesWithoutCompiling) {
  lane_.put<uint16_t>(gpu::kInput, {0x3c00, 0x4000, 0x4200, 0x4400});
  lane_.put<uint16_t>(gpu::kWeights, {0x3c00, 0x4900});
  gpu::ConvolutionShape shape = line();
  shape.precision = gpu::Precision::kHalf;
  const int64_t before = count("cudnn compilations");
  EXPECT_EQ(lane_.run<uint16_t>(cudnn_->plan(shape), 3), std::vector<uint16_t>({0x4d40, 0x5000, 0x5160}));
  EXPECT_EQ(count("cudnn compilations"), before);
  shape.epilogue.has_bias = true;
  EXPECT_EQ(cudnn_->plan(shape), nullptr);
}

TEST_F(CudnnOnDoubles, DoesNotAskForKernelsThatItWouldHaveToGenerate) {
  const int64_t before = count("cudnn graphs");
  gpu::ConvolutionShape shape = line();
  shape.precision = gpu::Precision::kTf32;
  shape.epilogue.has_relu = true;
  EXPECT_EQ(cudnn_->plan(shape), nullptr);
  shape.epilogue.has_bias = shape.is_transposed = true;
  EXPECT_EQ(cudnn_->plan(shape), nullptr);
  EXPECT_EQ(count("cudnn graphs"), before);
}

TEST_F(CudnnOnDoubles, AFallbackEngineTakesAnEpilogueOnlyInFloat32) {
  gpu::ConvolutionShape shape = line();
  shape.axes[0].dilation = shape.axes[0].narrow = 2;
  EXPECT_EQ(lane_.run(cudnn_->plan(shape), 2), Floats({31, 42}));
  shape.epilogue.has_bias = true;
  lane_.put(gpu::kBias, {100});
  EXPECT_EQ(lane_.run(cudnn_->plan(shape), 2), Floats({131, 142}));
  shape.precision = gpu::Precision::kTf32;
  EXPECT_EQ(cudnn_->plan(shape), nullptr);
}

TEST_F(CudnnOnDoubles, DeclinesWhatItCannotDo) {
  gpu::ConvolutionShape strided = line();
  strided.axes[0].stride = 3;
  strided.axes[0].narrow = 1;
  EXPECT_EQ(cudnn_->plan(strided), nullptr);
  gpu::ConvolutionShape cropped = line();
  cropped.axes[0].pad_end = -1;
  cropped.axes[0].narrow = 2;
  EXPECT_EQ(cudnn_->plan(cropped), nullptr);
  EXPECT_EQ(cudnn_->plan(line(1)), nullptr);
  EXPECT_EQ(cudnn_->plan(line(int64_t{1} << 31)), nullptr);
  EXPECT_NE(cudnn_->plan(gpu::AttentionShape{1, 1, 1, 2, 2, 8, 8, 1}), nullptr);
  EXPECT_EQ(cudnn_->plan(gpu::AttentionShape{1, 1, 1, 2, 2, 12, 8, 1}), nullptr);
  for (const float scale : {0.0F, -1.0F, NAN})
    EXPECT_EQ(cudnn_->plan(gpu::AttentionShape{1, 1, 1, 2, 2, 8, 8, scale}), nullptr);
}

TEST_F(CudnnOnDoubles, AttentionScalesItsScores) {
  // Two heads share two keys. The first head's scores are 0 and 0, and the second's 0 and 1.
  constexpr uint16_t kOne = 0x3c00;
  std::vector<uint16_t> halves(16);
  halves[8] = kOne;
  for (const gpu::RoutineArgument argument : {gpu::kInput, gpu::kWeights, gpu::kValues}) lane_.put(argument, halves);
  std::vector<uint16_t> expected(16);
  expected[0] = 0x3800;  // 1/2
  expected[8] = 0x3a00;  // 3/4
  EXPECT_EQ(lane_.run<uint16_t>(cudnn_->plan(gpu::AttentionShape{1, 2, 1, 1, 2, 8, 8, std::log(3.0F)}), 16), expected);
}

TEST_F(CudnnOnDoubles, RemembersTheLatestPlansOnly) {
  const std::unique_ptr<LibraryCall> first = cudnn_->plan(line());
  const auto plan_many = [&](int64_t start) {
    for (int64_t wide = start; wide < start + 600; ++wide) {
      cudnn_->plan(line(wide));
      cudnn_->plan(line(5));
    }
    return count("cudnn descriptors");
  };
  const int64_t graphs = count("cudnn graphs");
  const int64_t descriptors = plan_many(1000);
  EXPECT_EQ(plan_many(2000), descriptors);
  EXPECT_EQ(count("cudnn graphs"), graphs + 1201);
  EXPECT_EQ(lane_.run(first, 3), Floats({21, 32, 43}));
}

TEST_F(CudnnOnDoubles, StreamsReuseHandlesAndLeaveNoDescriptors) {
  const int64_t handles = count("cudnn handles"), descriptors = count("cudnn descriptors");
  {
    const std::unique_ptr<Cudnn> other = open_cudnn();
    for (int stream = 0; stream < 3; ++stream) {
      Lane lane;
      lane.run(other->plan(line()), 3);
      lane.run(other->plan(line(5)), 4);
    }
  }
  EXPECT_EQ(count("cudnn handles"), handles + 2);
  EXPECT_EQ(count("cudnn descriptors"), descriptors);
}

TEST_F(CudnnOnDoubles, ThreadsShareAPlan) {
  std::array<std::jthread, 3> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Lane lane;
      lane.put(gpu::kWeights, {1, 10});
      for (int round = 0; round < 200; ++round) {
        const auto value = static_cast<float>(round);
        lane.put(gpu::kInput, Floats(8, value));
        EXPECT_EQ(lane.run(cudnn_->plan(line(2 + round / 40)), 1), Floats({11 * value}));
      }
    });
  }
}

TEST_F(CudnnOnDoubles, ACallThatHasRunCanBeCaptured) {
  const std::unique_ptr<LibraryCall> call = cudnn_->plan(line());
  ASSERT_EQ(lane_.run(call, 3), Floats({21, 32, 43}));
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  DRIVER_DOES(cuStreamBeginCapture, lane_.handles.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  call->run(lane_.handles, lane_.tensors);
  DRIVER_DOES(cuStreamEndCapture, lane_.handles.stream, &graph);
  DRIVER_DOES(cuGraphInstantiateWithFlags, &executable, graph, 0);
  lane_.put(gpu::kInput, {4, 3, 2, 1});
  DRIVER_DOES(cuGraphLaunch, executable, lane_.handles.stream);
  EXPECT_EQ(lane_.result(3), Floats({34, 23, 12}));
  DRIVER_DOES(cuGraphExecDestroy, executable);
  DRIVER_DOES(cuGraphDestroy, graph);
}

TEST_F(CudnnOnDoubles, FailuresAreNamedAndPass) {
  const auto expect_failure = [](const char* call, int status, ErrorKind kind, const char* words, const auto& work) {
    DRIVER_SYMBOL(cuda_double_fail)(call, status);
    try {
      work();
      ADD_FAILURE() << call << " did not throw";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), kind) << call;
      EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, error.what());
    }
  };
  const auto run = [&] { return lane_.run(cudnn_->plan(line()), 3); };
  expect_failure("cudnnCreate", CUDNN_STATUS_NOT_INITIALIZED, ErrorKind::kDevice, "for CUDA 1", open_cudnn);
  expect_failure("cudnnBackendFinalize", CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED, ErrorKind::kResource,
                 "failed to finalize", run);
  expect_failure("cudnnSetStream", CUDNN_STATUS_BAD_PARAM, ErrorKind::kDevice, "failed to take a stream", run);
  expect_failure("cudnnBackendExecute", CUDNN_STATUS_EXECUTION_FAILED, ErrorKind::kDevice, "a test asked for it", run);
  EXPECT_EQ(run(), Floats({21, 32, 43}));
  DRIVER_SYMBOL(cuda_double_fail)("cudnnBackendFinalize", CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(cudnn_->plan(line(9)), nullptr);
}

}  // namespace
}  // namespace mxflow::runtime::cuda
