// A compiled partition, as the node that ONNX Runtime runs in its place.
#include "bindings/provider/fused_node.h"

#include "bindings/provider/compilation.h"

namespace mxflow::provider {
namespace {

Places places_of(const Host& host, const std::vector<const OrtValueInfo*>& values) {
  Places places;
  for (size_t place = 0; place < values.size(); ++place) {
    if (values[place] != nullptr) places[host.get<const char*>(&OrtApi::GetValueInfoName, values[place])] = place;
  }
  return places;
}

}  // namespace

FusedNode::FusedNode(const Host& host, LentThreads& threads, const SourceGraph& graph, const Survey& survey,
                     const Partition& partition, const Options& options)
    : OrtNodeComputeInfo{},
      host_(host),
      runner_(host, threads, compile_partition(graph, survey, partition, Frozen::kConstants, options),
              options.session) {
  // Both programs pack the constants, so those must be the lesser part.
  if (graph.excerpt(partition.nodes, Frozen::kDefaultsToo).weight_bytes() >
      2 * graph.excerpt(partition.nodes, Frozen::kConstants).weight_bytes()) {
    defaults_.emplace(host, graph, partition);
    with_defaults_.emplace(host, threads, compile_partition(graph, survey, partition, Frozen::kDefaultsToo, options),
                           options.session);
  }

  ort_version_supported = kApiVersion;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext* /*context*/, void** state) noexcept -> OrtStatus* {
    *state = self;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void* /*state*/, OrtKernelContext* context) noexcept {
    auto& node = *static_cast<FusedNode*>(self);
    return node.host_.guard(
        [&] { (node.defaults_ && node.defaults_->hold(context) ? *node.with_defaults_ : node.runner_).run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo* /*self*/, void* /*state*/) noexcept {};
}

void FusedNode::connect(const OrtNode* node) {
  const Places inputs =
      places_of(host_, host_.list<OrtValueInfo>(&OrtApi::Node_GetNumInputs, &OrtApi::Node_GetInputs, node));
  const Places outputs =
      places_of(host_, host_.list<OrtValueInfo>(&OrtApi::Node_GetNumOutputs, &OrtApi::Node_GetOutputs, node));
  runner_.connect(inputs, outputs);
  if (!defaults_) return;
  defaults_->connect(inputs);
  with_defaults_->connect(inputs, outputs);
}

}  // namespace mxflow::provider
