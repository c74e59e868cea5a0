// The attributes that the double of cuDNN knows, and how they must fit together.
#include "tests/runtime/cuda/doubles/cudnn/descriptors.h"

#include <algorithm>
#include <bit>
#include <set>
#include <string>

#include "tests/runtime/cuda/doubles/device.h"

namespace cudnn_double {
namespace {

constexpr auto kTensor = CUDNN_BACKEND_TENSOR_DESCRIPTOR;
constexpr auto kWindow = CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR;
constexpr auto kFunction = CUDNN_BACKEND_POINTWISE_DESCRIPTOR;
constexpr auto kForward = CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR;
constexpr auto kBackward = CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR;
constexpr auto kPointwise = CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR;
constexpr auto kAttention = CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR;
constexpr auto kGraph = CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR;
constexpr auto kHeuristics = CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR;
constexpr auto kConfiguration = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR;
constexpr auto kEngine = CUDNN_BACKEND_ENGINE_DESCRIPTOR;
constexpr auto kPlan = CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
constexpr auto kPack = CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR;

const std::vector<Attribute>& attributes() {
  using enum Attribute::Use;
  constexpr int64_t kMany = 1000;
  const auto part = [](auto name, auto owner, auto kind, Attribute::Use use = kRequired) {
    return Attribute{name, owner, CUDNN_TYPE_BACKEND_DESCRIPTOR, use, 1, {kind}};
  };
  static const std::vector<Attribute> table = {
      {CUDNN_ATTR_TENSOR_UNIQUE_ID, kTensor, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_TENSOR_DATA_TYPE, kTensor, CUDNN_TYPE_DATA_TYPE},
      {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, kTensor, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_TENSOR_DIMENSIONS, kTensor, CUDNN_TYPE_INT64, kRequired, CUDNN_DIM_MAX},
      {CUDNN_ATTR_TENSOR_STRIDES, kTensor, CUDNN_TYPE_INT64, kRequired, CUDNN_DIM_MAX},
      {CUDNN_ATTR_TENSOR_IS_VIRTUAL, kTensor, CUDNN_TYPE_BOOLEAN, kOptional},
      {CUDNN_ATTR_TENSOR_IS_BY_VALUE, kTensor, CUDNN_TYPE_BOOLEAN, kOptional},
      {CUDNN_ATTR_CONVOLUTION_COMP_TYPE, kWindow, CUDNN_TYPE_DATA_TYPE},
      {CUDNN_ATTR_CONVOLUTION_CONV_MODE, kWindow, CUDNN_TYPE_CONVOLUTION_MODE},
      {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, kWindow, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_CONVOLUTION_DILATIONS, kWindow, CUDNN_TYPE_INT64, kRequired, 3},
      {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, kWindow, CUDNN_TYPE_INT64, kRequired, 3},
      {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, kWindow, CUDNN_TYPE_INT64, kRequired, 3},
      {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, kWindow, CUDNN_TYPE_INT64, kRequired, 3},
      {CUDNN_ATTR_POINTWISE_MODE, kFunction, CUDNN_TYPE_POINTWISE_MODE},
      {CUDNN_ATTR_POINTWISE_MATH_PREC, kFunction, CUDNN_TYPE_DATA_TYPE},
      {CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, kFunction, CUDNN_TYPE_NAN_PROPOGATION, kOptional},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, kForward, CUDNN_TYPE_FLOAT},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, kForward, CUDNN_TYPE_FLOAT},
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, kForward, kWindow),
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, kForward, kTensor),
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, kForward, kTensor),
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, kForward, kTensor),
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, kBackward, CUDNN_TYPE_FLOAT},
      {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, kBackward, CUDNN_TYPE_FLOAT},
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, kBackward, kWindow),
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, kBackward, kTensor),
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, kBackward, kTensor),
      part(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, kBackward, kTensor),
      part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kPointwise, kFunction),
      part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, kPointwise, kTensor),
      part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, kPointwise, kTensor, kOptional),
      part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, kPointwise, kTensor),
      part(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, kAttention, kTensor),
      part(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, kAttention, kTensor),
      part(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, kAttention, kTensor),
      part(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, kAttention, kTensor),
      part(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, kAttention, kTensor),
      {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, kGraph, CUDNN_TYPE_HANDLE},
      {CUDNN_ATTR_OPERATIONGRAPH_OPS,
       kGraph,
       CUDNN_TYPE_BACKEND_DESCRIPTOR,
       kRequired,
       kMany,
       {kForward, kBackward, kPointwise, kAttention}},
      {CUDNN_ATTR_ENGINEHEUR_MODE, kHeuristics, CUDNN_TYPE_HEUR_MODE},
      part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, kHeuristics, kGraph),
      part(CUDNN_ATTR_ENGINEHEUR_RESULTS, kHeuristics, kConfiguration, kReadOnly),
      part(CUDNN_ATTR_ENGINECFG_ENGINE, kConfiguration, kEngine, kReadOnly),
      {CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, kEngine, CUDNN_TYPE_NUMERICAL_NOTE, kReadOnly},
      {CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, kEngine, CUDNN_TYPE_BEHAVIOR_NOTE, kReadOnly},
      {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, kPlan, CUDNN_TYPE_HANDLE},
      part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, kPlan, kConfiguration),
      {CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, kPlan, CUDNN_TYPE_INT64, kReadOnly},
      {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, kPack, CUDNN_TYPE_INT64, kRequired, kMany},
      {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, kPack, CUDNN_TYPE_VOID_PTR, kRequired, kMany},
      {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, kPack, CUDNN_TYPE_VOID_PTR},
  };
  return table;
}

void demand(bool holds, const char* what) {
  if (!holds) cuda_double::breach("cudnnBackendFinalize", what);
}

bool are_at_least(const Sizes& sizes, int64_t least) { return std::ranges::min(sizes) >= least; }

void validate_tensor(const Descriptor& tensor) {
  const Sizes strides = tensor.all(CUDNN_ATTR_TENSOR_STRIDES);
  demand(sizes_of(tensor).size() == strides.size(), "a tensor needs as many strides as sizes");
  demand(are_at_least(sizes_of(tensor), 1) && are_at_least(strides, 1),
         "a tensor's sizes and strides must be positive");
  demand(is_half(tensor) || tensor.one<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_FLOAT,
         "the double knows only float and half");
  const auto alignment = tensor.one<uint64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  demand(std::has_single_bit(alignment) && alignment >= (is_half(tensor) ? 2U : 4U),
         "an alignment does not suit its type");
  demand(!tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL) || !tensor.flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE),
         "a virtual tensor has no value to pass");
}

void validate_window(const Descriptor& window) {
  const auto rank = window.one<size_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  demand(rank == 2 || rank == 3, "a convolution has two or three axes");
  for (const auto& [name, least] : {std::pair{CUDNN_ATTR_CONVOLUTION_DILATIONS, 1},
                                    {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1},
                                    {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0},
                                    {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0}}) {
    demand(window.all(name).size() == rank, "a convolution needs one stride, dilation and pair of pads for each axis");
    demand(are_at_least(window.all(name), least), "a stride, dilation or pad is too small");
  }
  demand(window.one<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT, "sums must be float");
  demand(window.one<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
         "the double does not flip weights");
}

void validate_convolution(const Convolution& convolution) {
  const Sizes x = sizes_of(convolution.x), w = sizes_of(convolution.w), y = sizes_of(convolution.y);
  const Descriptor& window = convolution.window;
  const auto rank = window.one<size_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  demand(x.size() == rank + 2 && w.size() == rank + 2 && y.size() == rank + 2,
         "a tensor's rank is not the convolution's");
  demand(x[0] == y[0] && w[0] == y[1], "the batches or the output channels differ");
  demand(x[1] % w[1] == 0 && w[0] % (x[1] / w[1]) == 0, "the channels do not divide into groups");
  demand(is_half(convolution.w) == is_half(convolution.is_gradient ? convolution.y : convolution.x),
         "the factors differ in type");
  demand(convolution.beta == 0, "the double does not blend with the old result");
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t slack = x[axis + 2] + window.all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)[axis] +
                          window.all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)[axis] -
                          (w[axis + 2] - 1) * window.all(CUDNN_ATTR_CONVOLUTION_DILATIONS)[axis] - 1;
    demand(slack >= 0 && y[axis + 2] == slack / window.all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)[axis] + 1,
           "the output's size does not follow from the input's");
  }
}

void validate_pointwise(const Descriptor& operation) {
  const auto mode =
      operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR).one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
  const bool adds = mode == CUDNN_POINTWISE_ADD;
  demand(adds || mode == CUDNN_POINTWISE_RELU_FWD || mode == CUDNN_POINTWISE_IDENTITY,
         "the double lacks that function");
  demand(adds == operation.has(CUDNN_ATTR_OPERATION_POINTWISE_BDESC), "a function has the wrong number of operands");
  const Sizes sizes = sizes_of(result_of(operation));
  demand(sizes == sizes_of(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)), "a function changes the sizes");
  demand(!adds || std::ranges::equal(sizes_of(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC)), sizes,
                                     [](int64_t operand, int64_t size) { return operand == size || operand == 1; }),
         "an operand does not broadcast");
}

void validate_attention(const Descriptor& operation) {
  std::vector<Sizes> all;
  for (const auto name : {CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC,
                          CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC}) {
    const Descriptor& tensor = operation.part(name);
    const Sizes& sizes = all.emplace_back(sizes_of(tensor));
    demand(is_half(tensor) && sizes.size() == 4, "attention takes half tensors of four axes");
    demand(sizes[3] % 8 == 0 && tensor.all(CUDNN_ATTR_TENSOR_STRIDES)[3] == 1,
           "a head must be dense, in multiples of 8");
  }
  const Sizes &q = all[0], &k = all[1], &v = all[2];
  demand(k[0] == q[0] && q[1] % k[1] == 0 && k[3] == q[3], "the keys do not suit the queries");
  demand(v == Sizes{k[0], k[1], k[2], v[3]}, "the values do not suit the keys");
  demand(all[3] == Sizes{q[0], q[1], q[2], v[3]}, "attention's result has the wrong sizes");
  const Descriptor& scale = operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC);
  demand(!is_half(scale) && sizes_of(scale) == Sizes(4, 1), "the scale must be one float, of four axes");
}

// The double runs the operations in their order, which cuDNN would find by itself.
void validate_graph(const Descriptor& graph) {
  const std::map<int64_t, Part> tensors = tensors_of(graph);
  std::set<int64_t> seen;
  const std::vector<Part>& operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  for (const Part& operation : operations) {
    const Descriptor& result = result_of(*operation);
    for (const auto& [name, parts] : operation->parts) {
      const Descriptor& tensor = *parts.front();
      if (tensor.kind != kTensor) continue;
      demand(tensors.at(id_of(tensor))->values == tensor.values, "two tensors have one id");
      if (&tensor == &result) continue;
      demand(seen.contains(id_of(tensor)) || !tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL),
             "a virtual tensor is never written");
      seen.insert(id_of(tensor));
    }
    demand(seen.insert(id_of(result)).second, "a result has the id of an earlier tensor");
    demand(result.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL) == (operation != operations.back()),
           "only the last result is stored");
  }
}

}  // namespace

const Attribute& attribute(const char* call, cudnnBackendDescriptorType_t owner, cudnnBackendAttributeName_t name,
                           cudnnBackendAttributeType_t type) {
  const auto found = std::ranges::find(attributes(), name, &Attribute::name);
  const std::string title = "the attribute " + std::to_string(name);
  if (found == attributes().end()) cuda_double::breach(call, "the double does not know " + title);
  if (found->owner != owner) cuda_double::breach(call, title + " belongs to another kind of descriptor");
  if (found->type != type) cuda_double::breach(call, title + " has another type");
  return *found;
}

size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  return type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_VOID_PTR ? 8 : 4;
}

void validate(const Descriptor& descriptor) {
  for (const Attribute& rule : attributes()) {
    if (rule.owner == descriptor.kind && rule.use == Attribute::kRequired && !descriptor.has(rule.name)) {
      cuda_double::breach("cudnnBackendFinalize", "the attribute " + std::to_string(rule.name) + " is not set");
    }
  }
  switch (descriptor.kind) {
    case kTensor:
      return validate_tensor(descriptor);
    case kWindow:
      return validate_window(descriptor);
    case kForward:
    case kBackward:
      return validate_convolution(Convolution(descriptor));
    case kPointwise:
      return validate_pointwise(descriptor);
    case kAttention:
      return validate_attention(descriptor);
    case kGraph:
      return validate_graph(descriptor);
    case kPack:
      return demand(descriptor.all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).size() ==
                        descriptor.all<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).size(),
                    "a pack needs as many pointers as ids");
    case kFunction:
    case kHeuristics:
    case kPlan:
      return;
    default:
      demand(false, "the double finalizes no descriptor of that kind");
  }
}

Convolution::Convolution(const Descriptor& operation)
    : is_gradient(operation.kind == kBackward),
      window(operation.part(is_gradient ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC
                                        : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC)),
      x(operation.part(is_gradient ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX
                                   : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X)),
      w(operation.part(is_gradient ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W
                                   : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W)),
      y(operation.part(is_gradient ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY
                                   : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y)),
      alpha(operation.one<float>(is_gradient ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA
                                             : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA)),
      beta(operation.one<float>(is_gradient ? CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA
                                            : CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA)) {}

const Descriptor& result_of(const Descriptor& operation) {
  if (operation.kind == kPointwise) return operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
  if (operation.kind == kAttention) return operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC);
  const Convolution convolution(operation);
  return convolution.is_gradient ? convolution.x : convolution.y;
}

std::map<int64_t, Part> tensors_of(const Descriptor& graph) {
  std::map<int64_t, Part> tensors;
  for (const Part& operation : graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS)) {
    for (const auto& [name, parts] : operation->parts) {
      if (parts.front()->kind == kTensor) tensors.emplace(id_of(*parts.front()), parts.front());
    }
  }
  return tensors;
}

}  // namespace cudnn_double
