// Each family of reference kernels lists its members, at the end of its own source file.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/engine/plan/kernel.h"

namespace mxflow::runtime::reference {

using KernelFactory = Kernel (*)(const Call&);

struct KernelEntry {
  std::string_view name;  // The operator's.
  KernelFactory make;
};

std::vector<KernelEntry> accelerator_kernels();
std::vector<KernelEntry> attention_kernels();
std::vector<KernelEntry> character_kernels();
std::vector<KernelEntry> control_kernels();
std::vector<KernelEntry> elementwise_kernels();
std::vector<KernelEntry> estimator_kernels();
std::vector<KernelEntry> generator_kernels();
std::vector<KernelEntry> indexing_kernels();
std::vector<KernelEntry> linear_kernels();
std::vector<KernelEntry> movement_kernels();
std::vector<KernelEntry> narrow_product_kernels();
std::vector<KernelEntry> normalization_kernels();
std::vector<KernelEntry> ordering_kernels();
std::vector<KernelEntry> packed_kernels();
std::vector<KernelEntry> picture_kernels();
std::vector<KernelEntry> pool_kernels();
std::vector<KernelEntry> quantization_kernels();
std::vector<KernelEntry> recurrent_kernels();
std::vector<KernelEntry> reduction_kernels();
std::vector<KernelEntry> resize_kernels();
std::vector<KernelEntry> sampling_kernels();
std::vector<KernelEntry> shape_kernels();
std::vector<KernelEntry> signal_kernels();
std::vector<KernelEntry> text_kernels();

// Null if no family lists the operator.
KernelFactory find_factory(std::string_view name);

}  // namespace mxflow::runtime::reference
