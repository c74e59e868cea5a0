// The tuned convolutions.
#pragma once

#include "runtime/devices/cpu/gemm/float_product.h"

namespace mxflow::runtime::cpu {

// For a dfp::Conv with such weights.
bool is_depthwise(const dfp::Op& op, const dfp::TensorType& weights, const Kernels& kernels);
// Whether it is a convolution that multiplies each pixel by one matrix.
bool is_pointwise(const Call& call);
// Of a multiplication by one factor for each channel of each picture: which operand has those.
std::optional<size_t> find_gate_operand(const Call& call);

// How an operator's operand 1 of that type would be packed, if it would be.
std::optional<WeightShape> conv_weight_shape(const dfp::Op& op, const dfp::TensorType& weights, const Kernels& kernels);
std::optional<WeightShape> conv_transpose_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                                       const Kernels& kernels);

// For the weights [kernel..., channels / groups, output channels] of either kind of convolution.
std::optional<WeightShape> window_weight_shape(int64_t groups, const dfp::TensorType& weights, const Kernels& kernels);

// For a dense or grouped convolution's constant weights, which have that shape.
const Packed* pack_conv(const ir::Node& node, const WeightShape& shape, bool may_use_winograd, WeightStore& store);
// As SmallGroupsRow has them. That is null for a convolution that it cannot run.
struct SmallGroupWeights : Packed {};
const Packed* pack_small_groups(const ir::Node& node, const WeightShape& shape, WeightStore& store);
// The tiling for a convolution, if its input's type tells enough to choose one.
std::optional<Tiling> conv_tiling(const dfp::Op& op, const dfp::TensorType& x, const dfp::TensorType& weights,
                                  const Kernels& kernels, bool has_narrow_weights, Method method);

struct Convolution {
  Volume volume;
  int64_t batch;
  WeightShape weights;
};

// For a dense or grouped convolution.
Product product_of_conv(const Call& call, const Kernels& kernels);

Kernel make_winograd(const Convolution& conv, const Tiling& tiling, Epilogue epilogue, const Target& target);

// These take the operator's call and then those of its epilogue. They never decline a lone call of their
// kind with packed weights.
std::optional<Kernel> make_conv(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_depthwise(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_small_groups(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_integer_depthwise(std::span<const Call> calls, const Target& target);
std::optional<Kernel> make_conv_transpose(std::span<const Call> calls, const Target& target);

// A concatenation or a multiplication by a gate, and then such calls for a pointwise convolution of its result.
std::optional<Kernel> make_joined_conv(const Call& before, std::span<const Call> calls, const Target& target);
// Whether these calls could be either of those two layers.
bool may_join(std::span<const Call> calls);

}  // namespace mxflow::runtime::cpu
