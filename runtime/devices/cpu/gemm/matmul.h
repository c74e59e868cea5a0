// The tuned matrix products.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"

namespace mxflow::runtime::cpu {

// How operand 1 of that type would be packed, if it would be.
std::optional<WeightShape> matmul_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                               const Kernels& kernels);

// These take the operator's call and then those of its epilogue. They never decline a lone call with packed weights.
std::optional<Kernel> make_matmul(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_packed_matmul(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_integer_product(std::span<const Call> calls, const Target& target);

}  // namespace mxflow::runtime::cpu
