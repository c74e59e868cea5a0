// What a graph computes in the double of cuDNN.
#pragma once

#include "tests/runtime/cuda/doubles/cudnn/descriptors.h"

namespace cudnn_double {

// From its first element to its last.
size_t bytes_of(const Descriptor& tensor);

// `memory` has the contents of the tensors that are not virtual, by their ids. Tensor cores round the factors.
void evaluate(const Descriptor& graph, const std::map<int64_t, void*>& memory, bool uses_tensor_cores);

}  // namespace cudnn_double
