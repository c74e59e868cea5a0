// Convolutions and attention as cuDNN's operations.
#include "runtime/devices/gpu/cuda/cudnn_graphs.h"

#include <cmath>
#include <limits>

namespace mxflow::runtime::cuda {
namespace {

// cuDNN's order: the batch, the channels or heads, and then the rest.
using CudnnSizes = std::vector<int64_t>;

// Only some engines and releases have indices of 64 bits.
bool suits_cudnn(const CudnnSizes& sizes) {
  int64_t room = std::numeric_limits<int32_t>::max();
  for (const int64_t size : sizes) {
    if (size < 1 || size > room) return false;
    room /= size;
  }
  return true;
}

CudnnSizes channels_last_strides(const CudnnSizes& sizes) {
  CudnnSizes strides(sizes.size(), 1);
  int64_t stride = sizes[1];
  for (size_t axis = sizes.size() - 1; axis > 1; --axis) {
    strides[axis] = stride;
    stride *= sizes[axis];
  }
  strides[0] = stride;
  return strides;
}

class CudnnGraphBuilder {
 public:
  CudnnGraphBuilder(const CudnnApi& api, CudnnGraph& graph) : api_(api), graph_(graph) {}

  // A dense tensor that a run is given.
  CudnnDescriptor argument(int64_t id, CudnnElement element, const CudnnSizes& sizes, const CudnnSizes& strides) {
    graph_.ids.push_back(id);
    graph_.tensor_bytes += sizes[0] * strides[0] * (element == CudnnElement::kHalf ? 2 : 4);
    return tensor(id, element, sizes, strides).set(CudnnAttribute::kTensorIsByValue, id == kCudnnScaleId).finalize();
  }

  CudnnDescriptor argument(int64_t id, CudnnElement element, const CudnnSizes& sizes) {
    return argument(id, element, sizes, channels_last_strides(sizes));
  }

  // What one operation hands to the next.
  CudnnDescriptor intermediate(const CudnnSizes& sizes) {
    return tensor(++last_id_, CudnnElement::kFloat, sizes, channels_last_strides(sizes))
        .set(CudnnAttribute::kTensorIsVirtual, true)
        .finalize();
  }

  void pointwise(CudnnPointwiseMode mode, const CudnnDescriptor& input, const std::optional<CudnnDescriptor>& operand,
                 const CudnnDescriptor& result) {
    using enum CudnnAttribute;
    CudnnDescriptor function(api_, CudnnKind::kPointwise);
    function.set(kPointwiseMode, mode).set(kPointwisePrecision, CudnnElement::kFloat);
    if (mode == CudnnPointwiseMode::kRelu) function.set(kPointwiseNans, CudnnNans::kPropagate);
    CudnnDescriptor operation(api_, CudnnKind::kPointwiseOperation);
    operation.set(kPointwiseFunction, function.finalize()).set(kPointwiseInput, input).set(kPointwiseResult, result);
    if (operand) operation.set(kPointwiseOperand, *operand);
    graph_.operations.push_back(operation.finalize());
  }

  void convolve(const std::vector<gpu::ConvolutionAxis>& axes, bool is_transposed, const CudnnDescriptor& input,
                const CudnnDescriptor& weights, const CudnnDescriptor& result) {
    using enum CudnnAttribute;
    CudnnSizes strides, dilations, begin_pads, end_pads;
    for (const gpu::ConvolutionAxis& axis : axes) {
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation);
      begin_pads.push_back(axis.pad_begin);
      end_pads.push_back(axis.pad_end);
    }
    // The number of groups follows from the channels of the weights.
    CudnnDescriptor window(api_, CudnnKind::kConvolution);
    window.set(kConvolutionPrecision, CudnnElement::kFloat)
        .set(kConvolutionMode, CudnnConvolutionMode::kCrossCorrelation)
        .set(kConvolutionRank, static_cast<int64_t>(axes.size()))
        .set(kConvolutionStrides, strides)
        .set(kConvolutionDilations, dilations)
        .set(kConvolutionBeginPads, begin_pads)
        .set(kConvolutionEndPads, end_pads)
        .finalize();
    // A transposed convolution is the gradient of a plain one's input.
    CudnnDescriptor operation(api_, is_transposed ? CudnnKind::kBackwardOperation : CudnnKind::kForwardOperation);
    operation.set(is_transposed ? kBackwardConvolution : kForwardConvolution, window)
        .set(is_transposed ? kBackwardInput : kForwardInput, input)
        .set(is_transposed ? kBackwardWeights : kForwardWeights, weights)
        .set(is_transposed ? kBackwardResult : kForwardResult, result)
        .set(is_transposed ? kBackwardAlpha : kForwardAlpha, 1.0F)
        .set(is_transposed ? kBackwardBeta : kForwardBeta, 0.0F);
    graph_.operations.push_back(operation.finalize());
  }

 private:
  CudnnDescriptor tensor(int64_t id, CudnnElement element, const CudnnSizes& sizes, const CudnnSizes& strides) const {
    using enum CudnnAttribute;
    return CudnnDescriptor(api_, CudnnKind::kTensor)
        .set(kTensorId, id)
        .set(kTensorElement, element)
        .set(kTensorSizes, sizes)
        .set(kTensorStrides, strides)
        .set(kTensorAlignment, kCudnnAlignment);
  }

  const CudnnApi& api_;
  CudnnGraph& graph_;
  int64_t last_id_ = kCudnnScaleId;
};

}  // namespace

std::optional<CudnnGraph> describe(const CudnnApi& api, const gpu::ConvolutionShape& shape) {
  // Its engines have two or three axes.
  std::vector<gpu::ConvolutionAxis> axes(shape.rank == 1 ? 1 : 0);
  axes.insert(axes.end(), shape.axes.begin(), shape.axes.begin() + shape.rank);
  CudnnSizes wide = {shape.batch, shape.wide_channels};
  CudnnSizes narrow = {shape.batch, shape.narrow_channels};
  CudnnSizes kernel = {shape.narrow_channels, shape.wide_channels / shape.groups};
  for (const gpu::ConvolutionAxis& axis : axes) {
    if (axis.pad_begin < 0 || axis.pad_end < 0) return std::nullopt;
    if (!suits_cudnn({axis.pad_begin + axis.wide + axis.pad_end}) || !suits_cudnn({axis.stride}) ||
        !suits_cudnn({axis.dilation})) {
      return std::nullopt;
    }
    wide.push_back(axis.wide);
    narrow.push_back(axis.narrow);
    kernel.push_back(axis.kernel);
  }
  if (!suits_cudnn(wide) || !suits_cudnn(narrow) || !suits_cudnn(kernel)) return std::nullopt;
  const CudnnSizes& result_sizes = shape.is_transposed ? wide : narrow;

  CudnnGraph graph;
  // From 9.8 to 9.15, some 3-D kernels for tensor cores give wrong results.
  const bool is_faulty = shape.rank == 3 && api.version() >= 90800 && api.version() < 91600;
  graph.may_use_tensor_cores = shape.precision != gpu::Precision::kFloat32 && !is_faulty;
  CudnnGraphBuilder builder(api, graph);
  const bool is_half = shape.precision == gpu::Precision::kHalf;
  const CudnnElement element = is_half ? CudnnElement::kHalf : CudnnElement::kFloat;

  // The precompiled engines take one type for all tensors, and an epilogue only forwards and with a bias. For the rest
  // cuDNN would generate kernels, in about a second for each layer and process. Even to ask can take a tenth of that.
  if (shape.epilogue != gpu::Epilogue{} && (is_half || shape.is_transposed || !shape.epilogue.has_bias))
    return std::nullopt;

  // In the precompiled engines' order.
  std::vector<std::pair<CudnnPointwiseMode, std::optional<CudnnDescriptor>>> steps;
  if (shape.epilogue.has_addend) {
    steps.emplace_back(CudnnPointwiseMode::kAdd, builder.argument(gpu::kAddend, element, result_sizes));
  }
  if (shape.epilogue.has_bias) {
    CudnnSizes sizes(result_sizes.size(), 1);
    sizes[1] = result_sizes[1];
    steps.emplace_back(CudnnPointwiseMode::kAdd, builder.argument(gpu::kBias, element, sizes));
  }
  if (shape.epilogue.has_relu) steps.emplace_back(CudnnPointwiseMode::kRelu, std::nullopt);

  std::vector<CudnnDescriptor> stages;
  stages.reserve(steps.size() + 1);
  while (stages.size() < steps.size()) stages.push_back(builder.intermediate(result_sizes));
  stages.push_back(builder.argument(gpu::kResult, element, result_sizes));
  const CudnnDescriptor input = builder.argument(gpu::kInput, element, shape.is_transposed ? narrow : wide);
  builder.convolve(axes, shape.is_transposed, input, builder.argument(gpu::kWeights, element, kernel), stages.front());
  for (size_t i = 0; i < steps.size(); ++i)
    builder.pointwise(steps[i].first, stages[i], steps[i].second, stages[i + 1]);

  graph.is_last_resort = steps.empty();
  return graph;
}

std::optional<CudnnGraph> describe(const CudnnApi& api, const gpu::AttentionShape& shape) {
  using enum CudnnAttribute;
  // The operation came with 9.13.1. The other limits are ones that its engines leave to the caller, or that hold on
  // every GPU.
  const auto suits_head = [](int64_t size) { return size % 8 == 0 && size <= 128; };
  if (api.version() < 91301 || !suits_head(shape.size) || !suits_head(shape.width) || shape.keys == 1 ||
      !std::isnormal(shape.scale) || shape.scale < 0) {
    return std::nullopt;
  }
  const CudnnSizes queries = {shape.batch, shape.heads, shape.queries, shape.size};
  const CudnnSizes keys = {shape.batch, shape.groups, shape.keys, shape.size};
  const CudnnSizes values = {shape.batch, shape.groups, shape.keys, shape.width};
  const CudnnSizes result = {shape.batch, shape.heads, shape.queries, shape.width};
  if (!suits_cudnn(queries) || !suits_cudnn(keys) || !suits_cudnn(values) || !suits_cudnn(result)) return std::nullopt;

  CudnnGraph graph;
  CudnnGraphBuilder builder(api, graph);
  const auto heads = [&](int64_t id, const CudnnSizes& sizes) {
    const int64_t token = sizes[1] * sizes[3];
    return builder.argument(id, CudnnElement::kHalf, sizes, {sizes[2] * token, sizes[3], token, 1});
  };
  CudnnDescriptor operation(api, CudnnKind::kAttentionOperation);
  operation.set(kAttentionQueries, heads(gpu::kInput, queries))
      .set(kAttentionKeys, heads(gpu::kWeights, keys))
      .set(kAttentionValues, heads(gpu::kValues, values))
      .set(kAttentionResult, heads(gpu::kResult, result))
      .set(kAttentionScale, builder.argument(kCudnnScaleId, CudnnElement::kFloat, {1, 1, 1, 1}));
  graph.operations.push_back(operation.finalize());
  graph.may_use_tensor_cores = true;
  graph.may_compile = true;  // All of its engines do.
  graph.is_last_resort = true;
  return graph;
}

}  // namespace mxflow::runtime::cuda
