// The operators that the cpu device has tuned kernels for. A function gives nothing for a call that it declines.
#pragma once

#include <optional>
#include <span>

#include "runtime/devices/cpu/epilogue.h"
#include "runtime/devices/cpu/kernels/integer_kernels.h"
#include "runtime/devices/cpu/node_weights.h"
#include "runtime/devices/cpu/packed_weights.h"
#include "runtime/engine/kernel.h"

namespace mxflow::runtime::cpu {

class IntegerWeights;

// What a kernel is made for.
struct Target {
  const Kernels& kernels;
  const IntegerKernels& integer_kernels;
  int64_t level2_bytes;  // Of one core's second-level cache.
  int threads;
  const NodeWeights* weights = nullptr;             // Operand 1, if it was packed at load.
  std::optional<Tiling> tiling;                     // Of a convolution that is to use Winograd's method.
  const IntegerWeights* integer_weights = nullptr;  // As `weights`, for an integer product.
};

// How an operator's operand 1 of that type would be packed, if it would be.
std::optional<WeightShape> conv_weight_shape(const dfp::Op& op, const dfp::TensorType& weights, const Kernels& kernels);
std::optional<WeightShape> conv_transpose_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                                       const Kernels& kernels);
std::optional<WeightShape> matmul_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                               const Kernels& kernels);
std::optional<WeightShape> recurrence_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                                   const Kernels& kernels);

// For the weights [kernel..., channels / groups, output channels] of either kind of convolution.
std::optional<WeightShape> window_weight_shape(int64_t groups, const dfp::TensorType& weights, const Kernels& kernels);

// The tiling for a convolution, if its input's type tells enough to choose one.
std::optional<Tiling> conv_tiling(const dfp::Op& op, const dfp::TensorType& x, const dfp::TensorType& weights,
                                  const Kernels& kernels);

struct Convolution {
  Volume volume;
  int64_t batch;
  WeightShape weights;
};

Kernel make_winograd(const Convolution& conv, const Tiling& tiling, Epilogue epilogue, const Target& target);

// These take the operator's call and then those of its epilogue. They never decline a lone call with packed weights.
std::optional<Kernel> make_conv(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_depthwise(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_conv_transpose(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_matmul(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_packed_matmul(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_integer_product(std::span<const Call> calls, const Target& target);

// A concatenation or a multiplication by a gate, and then such calls for a pointwise convolution of its result.
std::optional<Kernel> make_joined_conv(const Call& before, std::span<const Call> calls, const Target& target);
// Whether these calls could be either of those two layers.
bool may_join(std::span<const Call> calls);

// Unaries and binaries that follow each other, perhaps from bytes and to bytes.
std::optional<Kernel> make_chain(std::span<const Call> calls, const Target& target);

std::optional<Kernel> make_recurrence(const Call& call, const Target& target);
std::optional<Kernel> make_layer_norm(const Call& call, const Target& target);
std::optional<Kernel> make_round_groups(const Call& call, const Target& target);
std::optional<Kernel> make_compare(const Call& call, const Target& target);
std::optional<Kernel> make_select(const Call& call, const Target& target);
std::optional<Kernel> make_cast(const Call& call, const Target& target);
std::optional<Kernel> make_pool(const Call& call, const Target& target);
std::optional<Kernel> make_reduce(const Call& call, const Target& target);
std::optional<Kernel> make_softmax(const Call& call, const Target& target);
std::optional<Kernel> make_resize(const Call& call, const Target& target);
std::optional<Kernel> make_scatter(const Call& call, const Target& target);
std::optional<Kernel> make_gather(const Call& call, const Target& target);
std::optional<Kernel> make_gather_runs(const Call& call);
// Transpose, slice, split, concat and expand.
std::optional<Kernel> make_copy(const Call& call, const Target& target);

}  // namespace mxflow::runtime::cpu
