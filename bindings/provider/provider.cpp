// The execution provider of one session.
#include "bindings/provider/provider.h"

#include <algorithm>

#include "compiler/importer/functions.h"
#include "compiler/importer/operator_table.h"
#include "dfp-format/base/usual_arithmetic.h"

namespace mxflow::provider {
namespace {

// Earlier ones give the fused nodes of two graphs the same names, and then refuse the model.
constexpr Release kFirstWithSeveralGraphs{1, 25, 0};
// 1.23.0 puts copies between a plug-in's nodes and its own, and has no kernel for them.
constexpr Release kFirstWithPartsOfGraphs{1, 23, 1};

}  // namespace

Provider::Provider(const Host& host, const OrtLogger* logger, Options options)
    : OrtEp{}, host_(host), logger_(logger), options_(std::move(options)), threads_(host, options_.session.threads) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp* /*self*/) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    auto& provider = *static_cast<Provider*>(self);
    return provider.host_.guard([&] { provider.claim(graph, claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** /*graphs*/, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** compiled, OrtNode** /*context_nodes*/) noexcept {
    auto& provider = *static_cast<Provider*>(self);
    return provider.host_.guard([&] {
      for (size_t index = 0; index < count; ++index) compiled[index] = provider.hand_over(fused[index]).release();
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp* /*self*/, OrtNodeComputeInfo** compiled, size_t count) noexcept {
    for (size_t index = 0; index < count; ++index) delete static_cast<FusedNode*>(compiled[index]);
  };
}

std::string Provider::objection_to(const SourceGraph& graph) const {
  if (options_.saves_context) return "mxflow writes no EPContext nodes";
  const int64_t opset = importer::standard_opset(graph.header().opset_import()).value_or(importer::kNewestOpset);
  if (opset < importer::kOldestOpset || opset > importer::kNewestOpset) return fmt::format("it has opset {}", opset);
  if (host_.release() < kFirstWithSeveralGraphs && (graph.is_nested() || has_fused_)) {
    return "subgraphs and late nodes need ONNX Runtime 1.25";
  }
  // ONNX Runtime unfolds a SequenceMap after this, and does not know the fused nodes in the copy of its body.
  if (const std::string parent = graph.parent_operator();
      !parent.empty() && parent != "If" && parent != "Loop" && parent != "Scan") {
    return fmt::format("the body of {} may yet be copied", parent);
  }
  return "";
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims) try {
  prepared_.clear();
  const dfp::UsualArithmetic arithmetic;
  SourceGraph source(host_, graph);
  if (const std::string objection = objection_to(source); !objection.empty()) {
    return host_.log(logger_, ORT_LOGGING_LEVEL_INFO, "mxflow takes no node of a graph: " + objection);
  }
  if (source.is_nested()) {
    if (!model_inputs_) model_inputs_ = read_input_shapes(host_.get<const char*>(&OrtApi::Graph_GetModelPath, graph));
    source.trust(*model_inputs_);
  }
  Survey survey = dfp::within(dfp::Allowance::of({}), [&] { return survey_of(source); });
  std::vector<std::vector<const OrtNode*>> groups;
  for (const Partition& partition : find_partitions(source, survey, options_.min_nodes)) {
    if (host_.release() < kFirstWithPartsOfGraphs && partition.nodes.size() < source.nodes().size()) {
      for (const size_t node : partition.nodes) survey.objections[node] = "a part of a graph needs ONNX Runtime 1.23.1";
      continue;
    }
    if (!prepare(source, survey, partition)) continue;
    groups.emplace_back();
    for (const size_t node : partition.nodes) groups.back().push_back(source.nodes()[node].handle);
  }
  report(source, survey);
  const OrtNodeFusionOptions fusion{.ort_version_supported = kApiVersion, .drop_constant_initializers = true};
  for (const auto& nodes : groups) {
    host_.check(host_->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &fusion));
  }
} catch (const std::exception& error) {
  host_.log(logger_, ORT_LOGGING_LEVEL_WARNING, fmt::format("mxflow cannot read a graph: {}", error.what()));
}

bool Provider::prepare(const SourceGraph& graph, Survey& survey, const Partition& partition) try {
  auto node = std::make_unique<FusedNode>(host_, threads_, graph, survey, partition, options_);
  if (prepared_.empty() && !has_fused_ && !node->runner().device_note().empty()) {
    host_.log(logger_, ORT_LOGGING_LEVEL_WARNING, node->runner().device_note());
  }
  const std::string key = std::ranges::min_element(node->runner().ports().outputs, {}, &Port::name)->name;
  prepared_[key] = std::move(node);
  return true;
} catch (const std::exception& error) {
  host_.log(logger_, ORT_LOGGING_LEVEL_WARNING,
            fmt::format("mxflow leaves {} nodes that it cannot compile: {}", partition.nodes.size(), error.what()));
  for (const size_t node : partition.nodes) survey.objections[node] = "its partition cannot be compiled";
  return false;
}

void Provider::report(const SourceGraph& graph, const Survey& survey) const {
  host_.log(logger_, ORT_LOGGING_LEVEL_INFO,
            fmt::format("mxflow takes {} of {} nodes; partitions: {}", std::ranges::count(survey.objections, ""),
                        graph.nodes().size(), prepared_.size()));
  for (size_t node = 0; node < graph.nodes().size(); ++node) {
    std::string_view objection = survey.objections[node];
    if (objection.empty()) continue;
    // The importer's own messages start with it.
    const std::string subject = dfp::describe_origin(importer::origin_of(graph.nodes()[node].proto)) + ": ";
    if (objection.starts_with(subject)) objection.remove_prefix(subject.size());
    host_.log(logger_, ORT_LOGGING_LEVEL_INFO, fmt::format("mxflow leaves {}{}", subject, objection));
  }
}

std::unique_ptr<FusedNode> Provider::hand_over(const OrtNode* fused) {
  for (const auto* output : host_.list<OrtValueInfo>(&OrtApi::Node_GetNumOutputs, &OrtApi::Node_GetOutputs, fused)) {
    auto entry = prepared_.extract(host_.get<const char*>(&OrtApi::GetValueInfoName, output));
    if (!entry) continue;
    entry.mapped()->connect(fused);
    has_fused_ = true;
    return std::move(entry.mapped());
  }
  fail(ErrorKind::kInternal, "ONNX Runtime has fused other nodes than mxflow asked for");
}

}  // namespace mxflow::provider
