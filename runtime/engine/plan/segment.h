// The part of a plan that runs in one go: the kernels in their order, and where the values lie.
//
// A segment ends where a shape depends on a value that only running can tell, or at an `if` or a `loop`. The next one
// is planned for that value, or for the shapes of that node's results. Most models have one segment.
#pragma once

#include <variant>
#include <vector>

#include "mxflow/runtime.h"
#include "runtime/engine/plan/schedule.h"

namespace mxflow::runtime {

// Where a value's bytes lie on the host during a frame.
struct Place {
  // A held value is a result of an `if` or a `loop`, in a tensor of its own.
  enum class Kind : uint32_t { kFixed, kInput, kOutput, kArena, kHeld };
  Kind kind = Kind::kFixed;
  uint32_t index = 0;             // Of the port, the arena's block or the tensor.
  size_t offset = 0;              // In the input, the arena or the tensor.
  const void* address = nullptr;  // Of a fixed place. Null for a value that has no bytes on the host.

  bool is_nowhere() const { return kind == Kind::kFixed && address == nullptr; }
};

// Gives empty tensors an address, as a null one marks an absent operand.
alignas(64) inline constexpr std::byte kNoBytes{};
inline constexpr Place kEmptyPlace{.address = &kNoBytes};

// Some of a list's indices. It keeps its memory.
class IndexSet {
 public:
  void clear() { flags_.clear(); }
  void add(size_t index) {
    if (flags_.size() <= index) flags_.resize(index + 1);
    flags_[index] = 1;
  }
  bool contains(size_t index) const { return index < flags_.size() && flags_[index] != 0; }
  bool operator==(const IndexSet&) const = default;

 private:
  std::vector<uint8_t> flags_;
};

// The ports of a block that lie in the coprocessor's memory.
struct Sides {
  IndexSet arguments;
  IndexSet results;

  bool operator==(const Sides&) const = default;
};

struct Binding {
  ValueId id;
  Place place;
};

struct HostWork {
  const Kernel* kernel = nullptr;
  size_t scratch_offset = 0;
};

struct RemoteWork {
  const RemoteKernel* kernel = nullptr;
  std::vector<RemotePlace> inputs;
  std::vector<RemotePlace> outputs;
  RemotePlace scratch;
};

// Copies a value between its two places.
struct Transfer {
  ValueId value = kNoValue;
  RemotePlace remote;
  bool is_upload = false;
};

// Brings a value to a result in the coprocessor's memory. These are a block's last steps, one for each such result.
struct Delivery {
  ValueId value = kNoValue;
  uint32_t port = 0;
  RemotePlace source;        // The host has the value if this has no bytes.
  bool is_in_place = false;  // A kernel or a branch has written it there.
  RemotePlace target;        // Of the frame at hand. It has no bytes if there is nothing to copy.
};

struct Step {
  std::variant<HostWork, RemoteWork, Transfer, Delivery> work;
  size_t id = 0;                              // As LayerRun::id.
  std::span<const Instruction> instructions;  // A transfer or a delivery has none.
};

struct Segment {
  // What it was planned for: the block's arguments, or the results of the instruction that ended the segment before.
  std::vector<KnownPtr> given;
  std::vector<Binding> bindings;         // A later one of a value replaces an earlier one.
  std::vector<Binding> remote_bindings;  // To the ports in the coprocessor's memory.
  std::vector<Step> steps;
  std::vector<std::optional<Layer>> layers;  // By step, filled in when first observed.

  // The instruction that the next segment depends on, or null. Its operands are then on the host, as are the block's
  // results after the last segment, but for the remote ones.
  const Instruction* ending = nullptr;
  IndexSet remote_operands;            // The captures of an `if` that stay in the block's remote ports.
  std::vector<Place> control_results;  // Where an `if` or a `loop` that ends it must put its results.

  // What it needs, with the segments before it.
  size_t arena_bytes = 0;
  size_t remote_bytes = 0;
  size_t held_tensors = 0;
  size_t thread_bytes = 0;  // The most of any of its kernels. The threads' scratch lies at the arena's end.
};

}  // namespace mxflow::runtime
