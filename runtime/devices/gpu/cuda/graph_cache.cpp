// The CUDA graphs of one stream's recent scripts.
#include "runtime/devices/gpu/cuda/graph_cache.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace mxflow::runtime::cuda {
namespace {

constexpr size_t kMostScripts = 64;
// A capture is spoilt when another thread waits for the whole GPU meanwhile.
constexpr int kMostCaptures = 3;

}  // namespace

GraphCache::GraphCache(CUctx_st* context) : context_(context) {
  const char* setting = std::getenv("MXFLOW_CUDA_GRAPHS");
  most_attempts_ = setting != nullptr && std::string_view(setting) == "0" ? 0 : kMostCaptures;
}

// Null if a library does something that cannot be captured. Nothing has run then, and a real fault will come again.
Owned<CUgraphExec_st> GraphCache::capture(const Script& script, StreamHandles& handles, std::byte* pinned) const {
  // The other modes would forbid calls in the libraries, or in the process's other threads.
  if (driver().cuStreamBeginCapture_v2(handles.stream, CaptureMode::kRelaxed) != Status::kSuccess) return nullptr;
  bool is_whole = true;
  try {
    script.issue(handles, pinned);
  } catch (const std::exception&) {
    is_whole = false;
  }
  CUgraph_st* captured = nullptr;
  if (driver().cuStreamEndCapture(handles.stream, &captured) != Status::kSuccess) return nullptr;
  const Owned<CUgraph_st> graph(captured, {context_});
  CUgraphExec_st* made = nullptr;
  if (!is_whole || driver().cuGraphInstantiateWithFlags(&made, graph.get(), 0) != Status::kSuccess) return nullptr;
  return {made, {context_}};
}

bool GraphCache::run(Script& script, StreamHandles& handles, std::byte* pinned) {
  const auto found = std::ranges::find(entries_, script, &Entry::script);
  if (found == entries_.end()) {
    if (entries_.size() < kMostScripts) entries_.emplace_back();
    Entry& oldest = entries_.back();
    oldest.graph.reset();
    oldest.attempts = 0;
    oldest.script.clear();
    script.issue(handles, pinned);
    std::swap(oldest.script, script);
    entries_.splice(entries_.begin(), entries_, std::prev(entries_.end()));
    return false;
  }
  entries_.splice(entries_.begin(), entries_, found);
  if (!found->graph && found->attempts < most_attempts_) {
    ++found->attempts;
    found->graph = capture(script, handles, pinned);
  }
  found->graph ? check(driver().cuGraphLaunch(found->graph.get(), handles.stream), "start the frame")
               : script.issue(handles, pinned);
  return found->graph != nullptr;
}

}  // namespace mxflow::runtime::cuda
