// The execution provider of one session.
#pragma once

#include <map>

#include "bindings/provider/fused_node.h"
#include "bindings/provider/options.h"
#include "bindings/provider/partitions.h"

namespace mxflow::provider {

// It compiles a partition before it asks for the nodes, since ONNX Runtime cannot take them back afterwards.
class Provider : public OrtEp {
 public:
  Provider(const Host& host, const OrtLogger* logger, Options options);

 private:
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* claims);
  // Why no node of that graph can be taken, or nothing.
  std::string objection_to(const SourceGraph& graph) const;
  bool prepare(const SourceGraph& graph, Survey& survey, const Partition& partition);
  void report(const SourceGraph& graph, const Survey& survey) const;
  std::unique_ptr<FusedNode> hand_over(const OrtNode* fused);

  Host host_;
  const OrtLogger* logger_;
  Options options_;
  LentThreads threads_;
  // Those of the last graph, each by the least of its outputs' names.
  std::map<std::string, std::unique_ptr<FusedNode>> prepared_;
  std::optional<InputShapes> model_inputs_;  // Read for the first subgraph.
  bool has_fused_ = false;
};

}  // namespace mxflow::provider
