// The tuned kernels of the operators other than products and convolutions.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"

namespace mxflow::runtime::cpu {

// How operand 1 of that type would be packed, if it would be.
std::optional<WeightShape> recurrence_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                                   const Kernels& kernels);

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
std::optional<Kernel> make_gather_columns(const Call& call, const Target& target);
std::optional<Kernel> make_dynamic_range(const Call& call, const Target& target);
std::optional<Kernel> make_gather_runs(const Call& call);
// Transpose, slice, split, concat and expand.
std::optional<Kernel> make_copy(const Call& call, const Target& target);

}  // namespace mxflow::runtime::cpu
