// What mxflow declares of the driver, NVRTC and cuBLASLt, against NVIDIA's headers.
#include <gtest/gtest.h>

#include "runtime/devices/gpu/cuda/compiler.h"
#include "runtime/devices/gpu/cuda/driver.h"
#include "runtime/devices/gpu/cuda/products.h"
#include "tests/runtime/cuda/signatures.h"
// After those, since it renames functions by macros.
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#include <bit>

namespace mxflow::runtime::cuda {
namespace {

using test::is_declared_alike;
using test::is_same_number;

#define EXPECT_DECLARED(result, name, ...)                                                                       \
  EXPECT_TRUE(                                                                                                   \
      is_declared_alike(static_cast<result (*)(__VA_ARGS__)>(nullptr), static_cast<decltype(&::name)>(nullptr))) \
      << #name;
#define EXPECT_DECLARED_FOR_DRIVER(name, ...) EXPECT_DECLARED(Status, name, __VA_ARGS__)

TEST(Declarations, TheComparisonCanFail) {
  constexpr decltype(&::cuMemAlloc_v2) kTheirs = nullptr;
  EXPECT_FALSE(is_declared_alike(static_cast<Status (*)(Pointer*, int)>(nullptr), kTheirs));
  EXPECT_FALSE(is_declared_alike(static_cast<Status (*)(Pointer, size_t)>(nullptr), kTheirs));
  EXPECT_FALSE(is_declared_alike(static_cast<Status (*)(Pointer*)>(nullptr), kTheirs));
}

TEST(Declarations, Driver) {
  MXFLOW_CUDA_DRIVER_FUNCTIONS(EXPECT_DECLARED_FOR_DRIVER)
  static_assert(is_same_number(Status::kSuccess, CUDA_SUCCESS));
  static_assert(is_same_number(Status::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY));
  static_assert(is_same_number(Status::kStubLibrary, CUDA_ERROR_STUB_LIBRARY));
  static_assert(is_same_number(Status::kNoDevice, CUDA_ERROR_NO_DEVICE));
  static_assert(is_same_number(DeviceAttribute::kMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR));
  static_assert(is_same_number(DeviceAttribute::kMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  static_assert(is_same_number(FunctionAttribute::kMostThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  static_assert(is_same_number(PointerAttribute::kMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
  static_assert(is_same_number(PointerAttribute::kBufferId, CU_POINTER_ATTRIBUTE_BUFFER_ID));
  static_assert(is_same_number(PointerAttribute::kOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
  static_assert(is_same_number(MemoryType::kDevice, CU_MEMORYTYPE_DEVICE));
  static_assert(is_same_number(CaptureMode::kRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED));
  static_assert(is_same_number(kNonBlockingStream, CU_STREAM_NON_BLOCKING));
  static_assert(is_same_number(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING));
  static_assert(kParameterBuffer == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
  static_assert(kParameterBufferSize == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
  EXPECT_EQ(std::bit_cast<CUstream>(kLegacyStream), CU_STREAM_LEGACY);
  const auto copy = std::bit_cast<CUDA_MEMCPY2D>(RowsCopy{{.device = 1, .pitch = 2}, {.device = 3, .pitch = 4}, 5, 6});
  EXPECT_EQ(std::tuple(copy.srcDevice, copy.srcPitch, copy.dstDevice, copy.dstPitch, copy.WidthInBytes, copy.Height),
            std::tuple(1, 2, 3, 4, 5, 6));
  EXPECT_TRUE(copy.srcMemoryType == CU_MEMORYTYPE_DEVICE && copy.dstMemoryType == CU_MEMORYTYPE_DEVICE);
}

TEST(Declarations, Nvrtc) {
  MXFLOW_NVRTC_FUNCTIONS(EXPECT_DECLARED)
  static_assert(is_same_number(NvrtcStatus::kSuccess, NVRTC_SUCCESS));
}

}  // namespace

namespace lt {

TEST(Declarations, CublasLt) {
  MXFLOW_CUBLAS_LT_FUNCTIONS(EXPECT_DECLARED)
  static_assert(is_same_number(Status::kSuccess, CUBLAS_STATUS_SUCCESS));
  static_assert(is_same_number(Status::kOutOfMemory, CUBLAS_STATUS_ALLOC_FAILED));
  static_assert(is_same_number(DataType::kFloat32, CUDA_R_32F) && is_same_number(DataType::kFloat16, CUDA_R_16F));
  static_assert(is_same_number(ComputeType::kFloat32, CUBLAS_COMPUTE_32F));
  static_assert(is_same_number(ComputeType::kStrictFloat32, CUBLAS_COMPUTE_32F_PEDANTIC));
  static_assert(is_same_number(ComputeType::kTf32, CUBLAS_COMPUTE_32F_FAST_TF32));
  static_assert(is_same_number(OperationAttribute::kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE));
  static_assert(is_same_number(OperationAttribute::kBias, CUBLASLT_MATMUL_DESC_BIAS_POINTER));
  static_assert(is_same_number(LayoutAttribute::kBatch, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT));
  static_assert(is_same_number(LayoutAttribute::kStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET));
  static_assert(is_same_number(PreferenceAttribute::kMostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES));
  static_assert(is_same_number(PreferenceAttribute::kReductions, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK));
  static_assert(is_same_number(PreferenceAttribute::kAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES));
  static_assert(is_same_number(PreferenceAttribute::kAlignmentOfB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES));
  static_assert(is_same_number(PreferenceAttribute::kAlignmentOfC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES));
  static_assert(is_same_number(PreferenceAttribute::kAlignmentOfD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES));
  static_assert(is_same_number(Epilogue::kNone, CUBLASLT_EPILOGUE_DEFAULT));
  static_assert(is_same_number(Epilogue::kRelu, CUBLASLT_EPILOGUE_RELU));
  static_assert(is_same_number(Epilogue::kBias, CUBLASLT_EPILOGUE_BIAS));
  static_assert(is_same_number(Epilogue::kBiasAndRelu, CUBLASLT_EPILOGUE_RELU_BIAS));
  static_assert(is_same_number(kReductionInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  static_assert(offsetof(Suggestion, workspace_bytes) == offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));
  static_assert(offsetof(Suggestion, status) == offsetof(cublasLtMatmulHeuristicResult_t, state));
}

}  // namespace lt
}  // namespace mxflow::runtime::cuda
