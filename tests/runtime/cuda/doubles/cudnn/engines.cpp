// The engines that the double of cuDNN offers.
#include "tests/runtime/cuda/doubles/cudnn/engines.h"

#include <algorithm>
#include <string>

namespace cudnn_double {
namespace {

// One letter for each operation after the convolution: an addend, a bias, a ReLU or the identity.
std::string epilogue_of(const std::vector<Part>& operations) {
  std::string letters;
  for (size_t i = 1; i < operations.size(); ++i) {
    const Descriptor& step = *operations[i];
    if (step.has(CUDNN_ATTR_OPERATION_POINTWISE_BDESC)) {
      const Sizes sizes = sizes_of(step.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
      letters += sizes[0] == 1 && std::all_of(sizes.begin() + 2, sizes.end(), [](int64_t size) { return size == 1; })
                     ? 'b'
                     : 'a';
    } else {
      const Descriptor& function = step.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
      letters += function.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE) == CUDNN_POINTWISE_RELU_FWD ? 'r' : 'i';
    }
  }
  return letters;
}

}  // namespace

std::vector<const Engine*> engines_for(const Descriptor& graph, cudnnBackendHeurMode_t mode) {
  static const std::vector<Engine> unfit = {
      {"cudnn atomics", {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}, {}, 0, Engine::kForbidden},
      {"cudnn half inputs", {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}, {}, 0, Engine::kForbidden},
      {"cudnn half sums", {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}, {}, 0, Engine::kForbidden},
      {"cudnn Fourier", {CUDNN_NUMERICAL_NOTE_FFT}, {}, 0, Engine::kForbidden},
      {"cudnn Winograd",
       {CUDNN_NUMERICAL_NOTE_WINOGRAD, CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13},
       {},
       0,
       Engine::kForbidden},
      {"cudnn by cuBLASLt", {}, {CUDNN_BEHAVIOR_NOTE_CUBLASLT_DEPENDENCY}, 0, Engine::kForbidden},
      {"cudnn unfolding", {}, {}, int64_t{1} << 33, Engine::kForbidden},
      {"cudnn unplannable", {}, {}, 0, Engine::kHasNoPlan},
  };
  static const Engine compiled = {
      "cudnn compiled runs",
      {CUDNN_NUMERICAL_NOTE_TENSOR_CORE},
      {CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION, CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API},
      256};
  static const Engine tensor_cores = {"cudnn tensor core runs", {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, {}, 131};
  static const Engine plain = {"cudnn plain runs", {}, {}, 5000};
  static const Engine fallback = {"cudnn fallback runs", {CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP}, {}};

  std::vector<const Engine*> engines;
  engines.reserve(unfit.size());
  for (const Engine& engine : unfit) engines.push_back(&engine);
  const bool is_ranked = mode != CUDNN_HEUR_MODE_FALLBACK;
  const std::vector<Part>& operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Descriptor& first = *operations.front();
  if (first.kind == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR) {
    if (sizes_of(result_of(first))[2] == 3) return {};
    if (is_ranked) engines.push_back(&compiled);
    return engines;
  }

  const Convolution convolution(first);
  if (std::ranges::count(convolution.window.all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES), 3) > 0) return {};
  const std::string epilogue = epilogue_of(operations);
  const bool is_known = epilogue.empty() || (!convolution.is_gradient && epilogue.find('b') != std::string::npos &&
                                             epilogue.find('i') == std::string::npos);
  const bool is_precompiled = is_known && is_half(convolution.w) == is_half(result_of(*operations.back()));
  if (!is_ranked) {
    engines.push_back(is_precompiled ? &fallback : &compiled);
  } else if (std::ranges::max(convolution.window.all(CUDNN_ATTR_CONVOLUTION_DILATIONS)) == 1) {
    if (is_precompiled) engines.insert(engines.end(), {&tensor_cores, &plain});
    if (!is_known && sizes_of(convolution.x)[1] == sizes_of(convolution.w)[1]) engines.push_back(&compiled);
  }
  return engines;
}

}  // namespace cudnn_double
