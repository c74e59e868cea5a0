// The operators that the cpu device has tuned kernels for. A function gives nothing for a call that it declines.
#pragma once

#include <optional>
#include <span>

#include "runtime/devices/cpu/kernels/kernels.h"
#include "runtime/devices/cpu/packed_weights.h"
#include "runtime/engine/kernel.h"

namespace mxflow::runtime::cpu {

// What a kernel is made for.
struct Target {
  const Kernels& kernels;
  int64_t level2_bytes;  // Of one core's second-level cache.
  int threads;
  const float* weights;  // Operand 1, if it was packed at load.
};

// How the operand 1 of a convolution or matrix product of these types would be packed, if it would be.
std::optional<WeightShape> conv_weight_shape(const dfp::Op& op, const dfp::TensorType& weights);
std::optional<WeightShape> matmul_weight_shape(const dfp::Op& op, const dfp::TensorType& weights);

// These take the operator's call and then those of its epilogue. They never decline a lone call with packed weights.
std::optional<Kernel> make_conv(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_depthwise(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_matmul(std::span<const Call> calls, const Target& target);

std::optional<Kernel> make_unary(const Call& call, const Target& target);
std::optional<Kernel> make_cast(const Call& call, const Target& target);
std::optional<Kernel> make_binary(const Call& call, const Target& target);
std::optional<Kernel> make_pool(const Call& call, const Target& target);
std::optional<Kernel> make_reduce(const Call& call, const Target& target);
std::optional<Kernel> make_softmax(const Call& call, const Target& target);
std::optional<Kernel> make_resize(const Call& call, const Target& target);
std::optional<Kernel> make_gather(const Call& call, const Target& target);
// Transpose, slice, split, concat and expand.
std::optional<Kernel> make_copy(const Call& call, const Target& target);

}  // namespace mxflow::runtime::cpu
