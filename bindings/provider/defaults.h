// Telling whether a run has left the initializers as they are that it may override.
#pragma once

#include <array>

#include "bindings/provider/partitions.h"

namespace mxflow::provider {

// ONNX Runtime hands them in like any other input, so only their contents can tell.
class Defaults {
 public:
  // Those among the partition's inputs.
  Defaults(const Host& host, const SourceGraph& graph, const Partition& partition);

  void connect(const Places& inputs);
  // Any threads may call it at once.
  bool hold(const OrtKernelContext* context) const;

 private:
  struct Contents {
    std::vector<int64_t> shape;
    size_t bytes = 0;
    std::array<uint64_t, 2> hash{};
    bool operator==(const Contents&) const = default;
  };
  struct Entry {
    std::string name;
    Contents contents;
    size_t place = 0;
  };

  Contents contents_of(const OrtValue* tensor) const;

  Host host_;
  std::vector<Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace mxflow::provider
