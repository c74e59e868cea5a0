// Telling whether a run has left the initializers as they are that it may override.
#include "bindings/provider/defaults.h"

#include <xxhash.h>

#include <atomic>

namespace mxflow::provider {
namespace {

// Fewer are hashed sooner than a thread wakes up.
constexpr size_t kLeastSharedBytes = 1 << 20;

}  // namespace

Defaults::Defaults(const Host& host, const SourceGraph& graph, const Partition& partition) : host_(host) {
  for (const size_t input : partition.inputs) {
    const SourceValue& value = graph.values()[input];
    if (!value.has_default) continue;
    bytes_ += entries_.emplace_back(Entry{value.name, contents_of(graph.initializer(value))}).contents.bytes;
  }
}

void Defaults::connect(const Places& inputs) {
  for (Entry& entry : entries_) entry.place = place_of(inputs, entry.name);
}

Defaults::Contents Defaults::contents_of(const OrtValue* tensor) const {
  Contents contents{.bytes = host_.get<size_t>(&OrtApi::GetTensorSizeInBytes, tensor)};
  host_.describe(tensor, contents.shape);
  const XXH128_hash_t hash = XXH3_128bits(host_.get<const void*>(&OrtApi::GetTensorData, tensor), contents.bytes);
  contents.hash = {hash.low64, hash.high64};
  return contents;
}

bool Defaults::hold(const OrtKernelContext* context) const {
  std::atomic<bool> all_hold = true;
  // An input that cannot be read is reported by the program that takes it.
  const auto compare = [&](size_t index) noexcept {
    try {
      if (!all_hold) return;
      const auto* tensor = host_.get<const OrtValue*>(&OrtApi::KernelContext_GetInput, context, entries_[index].place);
      if (tensor == nullptr || contents_of(tensor) != entries_[index].contents) all_hold = false;
    } catch (...) {
      all_hold = false;
    }
  };
  if (bytes_ >= kLeastSharedBytes) {
    host_.for_each(context, entries_.size(), compare);
  } else {
    for (size_t index = 0; index < entries_.size(); ++index) compare(index);
  }
  return all_hold;
}

}  // namespace mxflow::provider
