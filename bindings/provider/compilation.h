// Compiling a partition, or finding it in the cache.
#pragma once

#include "bindings/provider/options.h"
#include "bindings/provider/partitions.h"

namespace mxflow::provider {

// The program's ports are the partition's, but for those that are frozen. It needs none of ONNX Runtime's weights.
Program compile_partition(const SourceGraph& graph, const Survey& survey, const Partition& partition, Frozen frozen,
                          const Options& options);

}  // namespace mxflow::provider
