// A compiled partition, as the node that ONNX Runtime runs in its place.
#pragma once

#include "bindings/provider/defaults.h"
#include "bindings/provider/options.h"
#include "bindings/provider/runner.h"

namespace mxflow::provider {

class FusedNode : public OrtNodeComputeInfo {
 public:
  // Compiles it, and needs the graph no more. `threads` must outlive it.
  FusedNode(const Host& host, LentThreads& threads, const SourceGraph& graph, const Survey& survey,
            const Partition& partition, const Options& options);

  const Runner& runner() const { return runner_; }

  // Finds the ports among that node's, whose order is ONNX Runtime's choice.
  void connect(const OrtNode* node);

 private:
  Host host_;
  Runner runner_;
  // Where most weights can be overridden, a second program has them as constants, for the runs in which none is.
  std::optional<Defaults> defaults_;
  std::optional<Runner> with_defaults_;
};

}  // namespace mxflow::provider
