// Holds mxflow's declarations of cuDNN against NVIDIA's headers. It passes by compiling.
#include <cudnn_graph.h>

#include "runtime/devices/gpu/cuda/cudnn_api.h"
#include "tests/runtime/cuda/signatures.h"

namespace mxflow::runtime::cuda {
namespace {

using test::is_declared_alike;
using test::is_same_number;

static_assert(is_declared_alike(decltype(CudnnApi::version){}, cudnnGetVersion));
static_assert(is_declared_alike(decltype(CudnnApi::cuda_version){}, cudnnGetCudartVersion));
static_assert(is_declared_alike(decltype(CudnnApi::status_name){}, cudnnGetErrorString));
static_assert(is_declared_alike(decltype(CudnnApi::last_error){}, cudnnGetLastErrorString));
static_assert(is_declared_alike(decltype(CudnnApi::create_handle){}, cudnnCreate));
static_assert(is_declared_alike(decltype(CudnnApi::set_stream){}, cudnnSetStream));
static_assert(is_declared_alike(decltype(CudnnApi::create){}, cudnnBackendCreateDescriptor));
static_assert(is_declared_alike(decltype(CudnnApi::destroy){}, cudnnBackendDestroyDescriptor));
static_assert(is_declared_alike(decltype(CudnnApi::finalize){}, cudnnBackendFinalize));
static_assert(is_declared_alike(decltype(CudnnApi::set){}, cudnnBackendSetAttribute));
static_assert(is_declared_alike(decltype(CudnnApi::get){}, cudnnBackendGetAttribute));
static_assert(is_declared_alike(decltype(CudnnApi::execute){}, cudnnBackendExecute));

static_assert(is_same_number(CudnnStatus::kSuccess, CUDNN_STATUS_SUCCESS));
static_assert(is_same_number(CudnnStatus::kBadParameter, CUDNN_STATUS_BAD_PARAM));
static_assert(is_same_number(CudnnStatus::kNoHostMemory, CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED));
static_assert(is_same_number(CudnnStatus::kNoDeviceMemory, CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED));

static_assert(is_same_number(CudnnKind::kPointwise, CUDNN_BACKEND_POINTWISE_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kConvolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kEngine, CUDNN_BACKEND_ENGINE_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kConfiguration, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kHeuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kForwardOperation, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kBackwardOperation,
                             CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kPointwiseOperation, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kGraph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kPack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kTensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR));
static_assert(is_same_number(CudnnKind::kAttentionOperation, CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR));

static_assert(is_same_number(CudnnAttribute::kPointwiseMode, CUDNN_ATTR_POINTWISE_MODE));
static_assert(is_same_number(CudnnAttribute::kPointwisePrecision, CUDNN_ATTR_POINTWISE_MATH_PREC));
static_assert(is_same_number(CudnnAttribute::kPointwiseNans, CUDNN_ATTR_POINTWISE_NAN_PROPAGATION));
static_assert(is_same_number(CudnnAttribute::kConvolutionPrecision, CUDNN_ATTR_CONVOLUTION_COMP_TYPE));
static_assert(is_same_number(CudnnAttribute::kConvolutionMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE));
static_assert(is_same_number(CudnnAttribute::kConvolutionDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS));
static_assert(is_same_number(CudnnAttribute::kConvolutionStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES));
static_assert(is_same_number(CudnnAttribute::kConvolutionEndPads, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS));
static_assert(is_same_number(CudnnAttribute::kConvolutionBeginPads, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS));
static_assert(is_same_number(CudnnAttribute::kConvolutionRank, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS));
static_assert(is_same_number(CudnnAttribute::kHeuristicsMode, CUDNN_ATTR_ENGINEHEUR_MODE));
static_assert(is_same_number(CudnnAttribute::kHeuristicsGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
static_assert(is_same_number(CudnnAttribute::kHeuristicsResults, CUDNN_ATTR_ENGINEHEUR_RESULTS));
static_assert(is_same_number(CudnnAttribute::kHeuristicsDevice, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP));
static_assert(is_same_number(CudnnAttribute::kConfigurationEngine, CUDNN_ATTR_ENGINECFG_ENGINE));
static_assert(is_same_number(CudnnAttribute::kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
static_assert(is_same_number(CudnnAttribute::kPlanConfiguration, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
static_assert(is_same_number(CudnnAttribute::kPlanWorkspaceBytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE));
static_assert(is_same_number(CudnnAttribute::kPlanDevice, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP));
static_assert(is_same_number(CudnnAttribute::kForwardAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA));
static_assert(is_same_number(CudnnAttribute::kForwardBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA));
static_assert(is_same_number(CudnnAttribute::kForwardConvolution, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC));
static_assert(is_same_number(CudnnAttribute::kForwardWeights, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W));
static_assert(is_same_number(CudnnAttribute::kForwardInput, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X));
static_assert(is_same_number(CudnnAttribute::kForwardResult, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y));
static_assert(is_same_number(CudnnAttribute::kBackwardAlpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA));
static_assert(is_same_number(CudnnAttribute::kBackwardBeta, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA));
static_assert(is_same_number(CudnnAttribute::kBackwardConvolution,
                             CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC));
static_assert(is_same_number(CudnnAttribute::kBackwardWeights, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W));
static_assert(is_same_number(CudnnAttribute::kBackwardResult, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX));
static_assert(is_same_number(CudnnAttribute::kBackwardInput, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY));
static_assert(is_same_number(CudnnAttribute::kPointwiseFunction, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR));
static_assert(is_same_number(CudnnAttribute::kPointwiseInput, CUDNN_ATTR_OPERATION_POINTWISE_XDESC));
static_assert(is_same_number(CudnnAttribute::kPointwiseOperand, CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
static_assert(is_same_number(CudnnAttribute::kPointwiseResult, CUDNN_ATTR_OPERATION_POINTWISE_YDESC));
static_assert(is_same_number(CudnnAttribute::kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE));
static_assert(is_same_number(CudnnAttribute::kGraphOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS));
static_assert(is_same_number(CudnnAttribute::kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT));
static_assert(is_same_number(CudnnAttribute::kTensorElement, CUDNN_ATTR_TENSOR_DATA_TYPE));
static_assert(is_same_number(CudnnAttribute::kTensorSizes, CUDNN_ATTR_TENSOR_DIMENSIONS));
static_assert(is_same_number(CudnnAttribute::kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES));
static_assert(is_same_number(CudnnAttribute::kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID));
static_assert(is_same_number(CudnnAttribute::kTensorIsVirtual, CUDNN_ATTR_TENSOR_IS_VIRTUAL));
static_assert(is_same_number(CudnnAttribute::kTensorIsByValue, CUDNN_ATTR_TENSOR_IS_BY_VALUE));
static_assert(is_same_number(CudnnAttribute::kPackIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS));
static_assert(is_same_number(CudnnAttribute::kPackPointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS));
static_assert(is_same_number(CudnnAttribute::kPackWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
static_assert(is_same_number(CudnnAttribute::kEngineNumerics, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE));
static_assert(is_same_number(CudnnAttribute::kEngineBehavior, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE));
static_assert(is_same_number(CudnnAttribute::kAttentionQueries, CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC));
static_assert(is_same_number(CudnnAttribute::kAttentionKeys, CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC));
static_assert(is_same_number(CudnnAttribute::kAttentionValues, CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC));
static_assert(is_same_number(CudnnAttribute::kAttentionResult, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC));
static_assert(is_same_number(CudnnAttribute::kAttentionScale, CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC));

static_assert(is_same_number(CudnnType::kHandle, CUDNN_TYPE_HANDLE));
static_assert(is_same_number(CudnnType::kElement, CUDNN_TYPE_DATA_TYPE));
static_assert(is_same_number(CudnnType::kBoolean, CUDNN_TYPE_BOOLEAN));
static_assert(is_same_number(CudnnType::kInt64, CUDNN_TYPE_INT64));
static_assert(is_same_number(CudnnType::kFloat, CUDNN_TYPE_FLOAT));
static_assert(is_same_number(CudnnType::kPointer, CUDNN_TYPE_VOID_PTR));
static_assert(is_same_number(CudnnType::kConvolutionMode, CUDNN_TYPE_CONVOLUTION_MODE));
static_assert(is_same_number(CudnnType::kHeuristicsMode, CUDNN_TYPE_HEUR_MODE));
static_assert(is_same_number(CudnnType::kNans, CUDNN_TYPE_NAN_PROPOGATION));
static_assert(is_same_number(CudnnType::kNumerics, CUDNN_TYPE_NUMERICAL_NOTE));
static_assert(is_same_number(CudnnType::kPointwiseMode, CUDNN_TYPE_POINTWISE_MODE));
static_assert(is_same_number(CudnnType::kDescriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR));
static_assert(is_same_number(CudnnType::kBehavior, CUDNN_TYPE_BEHAVIOR_NOTE));

static_assert(is_same_number(CudnnElement::kFloat, CUDNN_DATA_FLOAT));
static_assert(is_same_number(CudnnElement::kHalf, CUDNN_DATA_HALF));

static_assert(is_same_number(CudnnConvolutionMode::kCrossCorrelation, CUDNN_CROSS_CORRELATION));

static_assert(is_same_number(CudnnHeuristicsMode::kFallback, CUDNN_HEUR_MODE_FALLBACK));
static_assert(is_same_number(CudnnHeuristicsMode::kRanked, CUDNN_HEUR_MODE_A));

static_assert(is_same_number(CudnnNans::kPropagate, CUDNN_PROPAGATE_NAN));

static_assert(is_same_number(CudnnPointwiseMode::kAdd, CUDNN_POINTWISE_ADD));
static_assert(is_same_number(CudnnPointwiseMode::kRelu, CUDNN_POINTWISE_RELU_FWD));

static_assert(is_same_number(CudnnNumerics::kTensorCores, CUDNN_NUMERICAL_NOTE_TENSOR_CORE));
static_assert(is_same_number(CudnnNumerics::kNarrowedInputs, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS));
static_assert(is_same_number(CudnnNumerics::kNarrowSums, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION));
static_assert(is_same_number(CudnnNumerics::kFourier, CUDNN_NUMERICAL_NOTE_FFT));
static_assert(is_same_number(CudnnNumerics::kNondeterministic, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC));
static_assert(is_same_number(CudnnNumerics::kWinograd13x13, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13));

static_assert(is_same_number(CudnnBehavior::kCompiles, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION));
static_assert(is_same_number(CudnnBehavior::kReordersWeights, CUDNN_BEHAVIOR_NOTE_REQUIRES_FILTER_INT8x32_REORDER));
static_assert(is_same_number(CudnnBehavior::kReordersBias, CUDNN_BEHAVIOR_NOTE_REQUIRES_BIAS_INT8x32_REORDER));
static_assert(is_same_number(CudnnBehavior::kNeedsCublasLt, CUDNN_BEHAVIOR_NOTE_CUBLASLT_DEPENDENCY));

}  // namespace
}  // namespace mxflow::runtime::cuda
