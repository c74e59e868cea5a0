// The opencl device's operators. Each function turns calls into launches, or declines them.
#pragma once

#include "runtime/devices/gpu/opencl/programs.h"

namespace mxflow::runtime::opencl {

struct Target {
  const Programs& programs;
  // Of a product whose weights are constant, which then does not read that operand.
  Launch::Own weights;
  bool has_half_weights = false;
};

// The calls have float32 results unless the function says otherwise, and no tensor has over kMostElements.
using Made = std::optional<RemoteKernel>;

// These take the calls of a group.
Made make_conv(std::span<const Call> calls, const Target& target);  // Or its transpose.
Made make_matmul(std::span<const Call> calls, const Target& target);
Made make_chain(std::span<const Call> calls, const Target& target);

// The stages are a product with its steps, a softmax, and a product.
Made make_attention(std::span<const Stage> stages, const Target& target);

Made make_pool(const Call& call, const Target& target);
Made make_resize(const Call& call, const Target& target);
Made make_reduce(const Call& call, const Target& target);
Made make_softmax(const Call& call, const Target& target);
Made make_layer_norm(const Call& call, const Target& target);

// These are for any type. The first takes casts, comparisons, selections, quantising, and arithmetic on integers.
Made make_mixed(const Call& call, const Target& target);
Made make_copy(const Call& call, const Target& target);
Made make_gather(const Call& call, const Target& target);
Made make_pad(const Call& call, const Target& target);

// Whether make_mixed has that function for those operands, whatever their shapes.
bool is_mixable(const dfp::Op& op, std::span<const ElementType> types);
// Whether a convolution with such weights takes the depthwise kernel, which has no use for half.
bool is_depthwise(const dfp::Op& op, const dfp::TensorType& weights);
// Whether the kernels can count such a window's positions in 32 bits. A transposed one has a launch for each phase.
bool is_countable(const dfp::Window& window, const dfp::Ints& kernel, bool is_transposed);

}  // namespace mxflow::runtime::opencl
