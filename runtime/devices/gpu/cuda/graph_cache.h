// The CUDA graphs of one stream's recent scripts.
#pragma once

#include <list>

#include "runtime/devices/gpu/cuda/script.h"

namespace mxflow::runtime::cuda {

// A script is issued command by command the first time, so shapes that never come again cost no graph. The second time
// it is captured, and from then on one launch does it all.
class GraphCache {
 public:
  explicit GraphCache(CUctx_st* context) : context_(context) {}

  // The context must be current, and the stream idle. It may leave `script` with other contents.
  void run(Script& script, StreamHandles& handles, std::byte* pinned);
  // For when the pinned memory moves.
  void clear() { entries_.clear(); }

 private:
  struct Entry {
    Script script;
    Owned<CUgraphExec_st> graph;
    bool was_captured = false;  // Whether that worked or not.
  };

  Owned<CUgraphExec_st> capture(const Script& script, StreamHandles& handles, std::byte* pinned) const;

  CUctx_st* context_;
  std::list<Entry> entries_;  // The last one used comes first.
};

}  // namespace mxflow::runtime::cuda
