// The GPU devices' operators. Each function turns calls into launches, or declines them.
#pragma once

#include "runtime/devices/gpu/programs.h"
#include "runtime/devices/gpu/weights.h"

namespace mxflow::runtime::gpu {

struct Target {
  const Programs& programs;
  // Of a node whose weights are constant, which then does not read those operands.
  const Weights* weights = nullptr;
  bool uses_half = false;
  bool uses_tf32 = false;
  bool has_fixed_sizes = false;  // Of attention: it is then worth compiling a kernel for them.

  bool has_half_weights() const { return weights != nullptr && weights->is_half; }
  Launch::Argument weights_argument(size_t index = 0) const {
    return weights != nullptr ? Launch::Argument(weights->buffers[index]) : Launch::Input{1 + index};
  }
};

// The calls have float32 results unless the function says otherwise, and no tensor has over kMostElements.
using Made = std::optional<RemoteKernel>;

// These take the calls of a group.
Made make_conv(std::span<const Call> calls, const Target& target);  // Or its transpose.
Made make_matmul(std::span<const Call> calls, const Target& target);
Made make_packed_matmul(std::span<const Call> calls, const Target& target);
Made make_chain(std::span<const Call> calls, const Target& target);

Made make_attention(const Call& call, const Target& target);
Made make_rotary(const Call& call, const Target& target);
Made make_gather_columns(const Call& call, const Target& target);  // Of a packed matrix too.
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
Made make_append_steps(const Call& call, const Target& target);

// Whether make_mixed has that function for those operands, whatever their shapes. The result's type comes first.
bool is_mixable(const dfp::Op& op, std::span<const ElementType> types);
// Whether the kernels can count such a window's positions in 32 bits. A transposed one has a launch for each phase.
bool is_countable(const dfp::Window& window, const dfp::Ints& kernel, bool is_transposed);

// What the functions above have in common.

// Adds the launches of a MatMul with those sizes, of input 0 and the weights. False if it cannot.
class StepList;
[[nodiscard]] bool add_product(Sequence& sequence, dfp::Ints left, dfp::Ints right, const Launch::Argument& weights,
                               const StepList& steps, const Target& target);
// Nothing if it has too many axes.
std::optional<Launch> launch_of_copy(const reference::StridedCopy& copy, int64_t element_bytes,
                                     const Launch::Argument& source, const Launch::Argument& result,
                                     const Programs& programs);
// How many neighbouring elements can move as one, if all runs and distances are multiples of `multiple`.
int64_t bundle_size(int64_t multiple, int64_t element_bytes);
// Has that operand checked on the host, now if it is known and otherwise in each frame.
void check_operand(RemoteKernel& kernel, const Call& call, size_t operand, std::function<void(const void*)> check);
void check_indices(RemoteKernel& kernel, const Call& call, size_t operand, int64_t size);

}  // namespace mxflow::runtime::gpu
