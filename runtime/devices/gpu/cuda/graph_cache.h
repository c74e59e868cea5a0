// The CUDA graphs of one stream's recent scripts.
#pragma once

#include <list>

#include "runtime/devices/gpu/cuda/script.h"

namespace mxflow::runtime::cuda {

// A script is issued command by command the first time, so shapes that never come again cost no graph. The second time
// it is captured, and from then on one launch does it all.
class GraphCache {
 public:
  // With MXFLOW_CUDA_GRAPHS=0 it never captures.
  explicit GraphCache(CUctx_st* context);

  // The context must be current, and the stream idle. It may leave `script` with other contents.
  // True if it launched a graph.
  bool run(Script& script, StreamHandles& handles, std::byte* pinned);
  // For when memory that the scripts use is freed.
  void clear() { entries_.clear(); }

 private:
  struct Entry {
    Script script;
    Owned<CUgraphExec_st> graph;
    int attempts = 0;  // To capture it.
  };

  Owned<CUgraphExec_st> capture(const Script& script, StreamHandles& handles, std::byte* pinned) const;

  CUctx_st* context_;
  int most_attempts_;
  std::list<Entry> entries_;  // The last one used comes first.
};

}  // namespace mxflow::runtime::cuda
