// What passes between the engine and a kernel that runs on the host's CPU.
//
// A node's kernel has three stages:
//   create   once for all streams. It picks a format for the node's weights, and gives them Packed.
//   reshape  when an operand's shape has changed. It picks tiles, says how much scratch it needs, and gives a Kernel.
//            It may throw. A table that grows with the tensors must hold a dfp::Charge.
//   run      in every frame. It allocates nothing, and throws only for faults in the data, such as an index out of
//            range, or when the time is up.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dfp-format/core/op.h"

namespace mxflow::runtime {

class ThreadPool;

// A constant operand in a form of the device's own.
struct Packed {
  virtual ~Packed() = default;

  size_t operand = 1;
  size_t operands = 1;          // It holds so many, from that one on.
  const void* bytes = nullptr;  // What a kernel on the host gets as their buffer.
  // Unless it is 0, kernels read nothing of it but that buffer, so that nodes with the same number can share them.
  uint32_t layout = 0;
};

// A node with static types that its rule accepted. The values of its shape operands are known, and those of indices may
// be. At least one result has elements. It is valid only during `reshape`: the kernel copies what it needs.
struct Call {
  const dfp::Op* op = nullptr;
  std::vector<const dfp::Fact*> inputs;  // Null where absent.
  std::vector<const dfp::Fact*> outputs;
  const Packed* packed = nullptr;  // From `create`. This outlives the kernel.

  dfp::Operands operands() const { return {inputs}; }
  const dfp::TensorType& input(size_t index) const { return inputs[index]->type; }
  const dfp::TensorType& output(size_t index = 0) const { return outputs[index]->type; }
  bool has(size_t index) const { return operands().has(index); }
};

// Tells one run of a random operator from all others.
struct Draw {
  uint64_t seed = 0;    // The stream's.
  uint64_t number = 0;  // How often the node ran before.
};

// The memory of one run. No output overlaps an input or another output unless it is tied, and a kernel touches nothing
// beyond them.
struct Buffers {
  std::span<const void* const> inputs;  // As Call::inputs. For a group of calls: all of theirs, one after another.
  std::span<void* const> outputs;       // As Call::outputs. For a group: the last call's.
  std::byte* scratch = nullptr;         // Kernel::scratch_bytes of it, aligned to 64.
  ThreadPool* pool = nullptr;           // Null when a constant is folded.
  // Thread t has Kernel::thread_bytes from thread_scratch + t * thread_stride. That is the same memory for every
  // kernel, so it stays in the thread's cache: to write to a line that another core holds can take 200 ns.
  std::byte* thread_scratch = nullptr;
  size_t thread_stride = 0;
  Draw draw;
  // A cache [batch, heads, length, size] may lie in memory as [batch, heads, room, size], so that it can grow in place.
  // Only `append_steps` and `attention` are given such tensors, and a result of the first may lie where its past does.
  // Any other room is 0, and the list, which is by input, may be short.
  std::span<const int64_t> input_rooms;
  int64_t output_room = 0;

  int64_t room_of(size_t input) const { return input < input_rooms.size() ? input_rooms[input] : 0; }

  // For a call further on in a group, whose inputs start there.
  Buffers from_input(size_t first) const {
    Buffers later = *this;
    later.inputs = inputs.subspan(first);
    return later;
  }

  // Null if the operand is absent.
  template <class T>
  const T* input(size_t index) const {
    return index < inputs.size() ? static_cast<const T*>(inputs[index]) : nullptr;
  }
  template <class T>
  T* output(size_t index = 0) const {
    return static_cast<T*>(outputs[index]);
  }
};

struct Kernel {
  std::function<void(const Buffers&)> run;
  size_t scratch_bytes = 0;
  std::string name;  // For profiles.
  // An input, as an index into Buffers::inputs, whose memory the first output may be given if nothing else needs it.
  std::optional<size_t> tie;
  size_t thread_bytes = 0;  // Of scratch for each thread. A multiple of 64.
};

}  // namespace mxflow::runtime
