// The part of cuDNN 9's graph API that mxflow calls, declared here so that building needs none of NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/devices/gpu/cuda/loader.h"

struct CUstream_st;
struct cudnnContext;

namespace mxflow::runtime::cuda {

enum class CudnnStatus : int {
  kSuccess = 0,
  kBadParameter = 2000,  // Errors below this one are about the installation.
  kNoHostMemory = 4003,
  kNoDeviceMemory = 4004,
};

constexpr bool lacks_memory(CudnnStatus status) {
  return status == CudnnStatus::kNoHostMemory || status == CudnnStatus::kNoDeviceMemory;
}

enum class CudnnKind : int {
  kPointwise = 0,
  kConvolution = 1,
  kEngine = 2,
  kConfiguration = 3,
  kHeuristics = 4,
  kPlan = 5,
  kForwardOperation = 10,
  kBackwardOperation = 12,
  kPointwiseOperation = 13,
  kGraph = 15,
  kPack = 16,
  kTensor = 17,
  kAttentionOperation = 41,
};

enum class CudnnAttribute : int {
  kPointwiseMode = 0,
  kPointwisePrecision = 1,
  kPointwiseNans = 2,
  kConvolutionPrecision = 100,
  kConvolutionMode = 101,
  kConvolutionDilations = 102,
  kConvolutionStrides = 103,
  kConvolutionEndPads = 104,
  kConvolutionBeginPads = 105,
  kConvolutionRank = 106,
  kHeuristicsMode = 200,
  kHeuristicsGraph = 201,
  kHeuristicsResults = 202,
  kHeuristicsDevice = 204,
  kConfigurationEngine = 300,
  kPlanHandle = 400,
  kPlanConfiguration = 401,
  kPlanWorkspaceBytes = 402,
  kPlanDevice = 407,
  kForwardAlpha = 700,
  kForwardBeta = 701,
  kForwardConvolution = 702,
  kForwardWeights = 703,
  kForwardInput = 704,
  kForwardResult = 705,
  kBackwardAlpha = 706,
  kBackwardBeta = 707,
  kBackwardConvolution = 708,
  kBackwardWeights = 709,
  kBackwardResult = 710,
  kBackwardInput = 711,
  kPointwiseFunction = 750,
  kPointwiseInput = 751,
  kPointwiseOperand = 752,
  kPointwiseResult = 753,
  kGraphHandle = 800,
  kGraphOperations = 801,
  kTensorAlignment = 900,
  kTensorElement = 901,
  kTensorSizes = 902,
  kTensorStrides = 903,
  kTensorId = 906,
  kTensorIsVirtual = 907,
  kTensorIsByValue = 908,
  kPackIds = 1000,
  kPackPointers = 1001,
  kPackWorkspace = 1003,
  kEngineNumerics = 1303,
  kEngineBehavior = 1305,
  kAttentionQueries = 2800,
  kAttentionKeys = 2801,
  kAttentionValues = 2802,
  kAttentionResult = 2803,
  kAttentionScale = 2805,
};

// Of an attribute's values.
enum class CudnnType : int {
  kHandle = 0,
  kElement = 1,
  kBoolean = 2,
  kInt64 = 3,
  kFloat = 4,
  kPointer = 6,
  kConvolutionMode = 7,
  kHeuristicsMode = 8,
  kNans = 10,
  kNumerics = 11,
  kPointwiseMode = 14,
  kDescriptor = 15,
  kBehavior = 19,
};

enum class CudnnElement : int { kFloat = 0, kHalf = 2 };
enum class CudnnConvolutionMode : int { kCrossCorrelation = 1 };
enum class CudnnHeuristicsMode : int { kFallback = 2, kRanked = 3 };
enum class CudnnNans : int { kPropagate = 1 };
enum class CudnnPointwiseMode : int { kAdd = 0, kRelu = 100 };

enum class CudnnNumerics : int {
  kTensorCores = 0,
  kNarrowedInputs = 1,
  kNarrowSums = 2,
  kFourier = 3,
  kNondeterministic = 4,
  kWinograd13x13 = 8,
};

enum class CudnnBehavior : int { kCompiles = 0, kReordersWeights = 1, kReordersBias = 2, kNeedsCublasLt = 4 };

struct CudnnApi {
  explicit CudnnApi(const Library& library);

  // Throws unless it is success, with cuDNN's own reason. `doing` completes "cuDNN failed to".
  void check(CudnnStatus status, const char* doing) const;

  size_t (*version)() = nullptr;       // 91900 is 9.19.0.
  size_t (*cuda_version)() = nullptr;  // That it was built for. 13000 is 13.0.
  const char* (*status_name)(CudnnStatus status) = nullptr;
  void (*last_error)(char* text, size_t bytes) = nullptr;
  CudnnStatus (*create_handle)(cudnnContext** handle) = nullptr;
  CudnnStatus (*set_stream)(cudnnContext* handle, CUstream_st* stream) = nullptr;
  CudnnStatus (*create)(CudnnKind kind, void** descriptor) = nullptr;
  CudnnStatus (*destroy)(void* descriptor) = nullptr;
  CudnnStatus (*finalize)(void* descriptor) = nullptr;
  CudnnStatus (*set)(void* descriptor, CudnnAttribute name, CudnnType type, int64_t count,
                     const void* values) = nullptr;
  CudnnStatus (*get)(void* descriptor, CudnnAttribute name, CudnnType type, int64_t room, int64_t* count,
                     void* values) = nullptr;
  CudnnStatus (*execute)(cudnnContext* handle, void* plan, void* pack) = nullptr;
};

}  // namespace mxflow::runtime::cuda
