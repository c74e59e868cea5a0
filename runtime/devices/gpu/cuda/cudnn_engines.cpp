// Choosing the engine that runs one of cuDNN's graphs.
#include "runtime/devices/gpu/cuda/cudnn_engines.h"

#include <algorithm>

namespace mxflow::runtime::cuda {
namespace {

constexpr int64_t kCudnnMostNotes = 32;
constexpr int kCudnnMostCompilations = 3;  // For one graph. Each takes about a second.

// Many engines first copy the tensors into another layout, with padded channels. Those that unfold the input need more.
int64_t most_cudnn_workspace(const CudnnGraph& graph) { return (int64_t{64} << 20) + 2 * graph.tensor_bytes; }

// A Fourier transform spreads one NaN or large value over the whole tensor, and the largest Winograd tile loses digits.
bool is_inexact(CudnnNumerics note) {
  using enum CudnnNumerics;
  return note == kNarrowedInputs || note == kNarrowSums || note == kNondeterministic || note == kFourier ||
         note == kWinograd13x13;
}

// cuDNN looks for cuBLASLt only when such an engine runs, which is too late to do without.
bool needs_more(CudnnBehavior note) {
  using enum CudnnBehavior;
  return note == kReordersWeights || note == kReordersBias || note == kNeedsCublasLt;
}

// Best first.
std::vector<CudnnDescriptor> cudnn_configurations(const CudnnApi& api, const CudnnTarget& target,
                                                  const CudnnDescriptor& operations, CudnnHeuristicsMode mode) {
  using enum CudnnAttribute;
  CudnnDescriptor heuristics(api, CudnnKind::kHeuristics);
  heuristics.set(kHeuristicsGraph, operations).set(kHeuristicsMode, mode);
  if (const auto* device = std::get_if<CudnnDescriptor>(&target)) heuristics.set(kHeuristicsDevice, *device);
  if (!heuristics.finalize()) return {};
  return heuristics.get_all(kHeuristicsResults, CudnnKind::kConfiguration);
}

CudnnDescriptor build_cudnn_plan(const CudnnApi& api, const CudnnTarget& target, const CudnnDescriptor& configuration) {
  using enum CudnnAttribute;
  CudnnDescriptor plan(api, CudnnKind::kPlan);
  if (const auto* device = std::get_if<CudnnDescriptor>(&target)) {
    plan.set(kPlanDevice, *device);
  } else {
    plan.set(kPlanHandle, std::get<cudnnContext*>(target));
  }
  return plan.set(kPlanConfiguration, configuration).finalize();
}

}  // namespace

std::optional<CudnnPlan> choose_engine(const CudnnApi& api, const CudnnTarget& target, const CudnnGraph& graph) {
  using enum CudnnAttribute;
  CudnnDescriptor operations(api, CudnnKind::kGraph);
  if (const auto* handle = std::get_if<cudnnContext*>(&target)) operations.set(kGraphHandle, *handle);
  operations.set(kGraphOperations, graph.operations).finalize();

  int compilations_left = graph.may_compile ? kCudnnMostCompilations : 0;
  for (const CudnnHeuristicsMode mode : {CudnnHeuristicsMode::kRanked, CudnnHeuristicsMode::kFallback}) {
    // Tensor cores with a separate epilogue beat the fallbacks, which are not tuned. Where they are ruled out, there
    // is nothing to gain: for an H100, cuDNN 9.28 may rank no other engines at all.
    if (mode == CudnnHeuristicsMode::kFallback && graph.may_use_tensor_cores && !graph.is_last_resort) break;
    for (const CudnnDescriptor& configuration : cudnn_configurations(api, target, operations, mode)) {
      const CudnnDescriptor engine = configuration.get_one(kConfigurationEngine, CudnnKind::kEngine);
      const auto numerics = engine.get<CudnnNumerics>(kEngineNumerics, kCudnnMostNotes);
      const auto behavior = engine.get<CudnnBehavior>(kEngineBehavior, kCudnnMostNotes);
      const bool uses_tensor_cores = std::ranges::count(numerics, CudnnNumerics::kTensorCores) > 0;
      const bool is_compiled = std::ranges::count(behavior, CudnnBehavior::kCompiles) > 0;
      if (std::ranges::any_of(numerics, is_inexact) || std::ranges::any_of(behavior, needs_more)) continue;
      if (uses_tensor_cores && !graph.may_use_tensor_cores) continue;
      if (is_compiled && compilations_left-- <= 0) continue;

      const CudnnDescriptor plan = build_cudnn_plan(api, target, configuration);
      if (!plan) continue;
      const int64_t workspace_bytes = plan.get<int64_t>(kPlanWorkspaceBytes, 1).at(0);
      if (workspace_bytes > most_cudnn_workspace(graph)) continue;
      return CudnnPlan{plan, static_cast<size_t>(workspace_bytes), uses_tensor_cores, is_compiled};
    }
  }
  return std::nullopt;
}

}  // namespace mxflow::runtime::cuda
