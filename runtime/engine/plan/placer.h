// Adding steps to a block's segments, with the places and the transfers that they need.
#pragma once

#include "runtime/engine/plan/arena_layout.h"
#include "runtime/engine/plan/segment.h"
#include "runtime/engine/plan/shaper.h"

namespace mxflow::runtime {

// A value's places on the host and on the coprocessor, at the instruction that is being planned.
struct Slot {
  Place place;
  RemotePlace remote;
  ArenaLayout::Handle remote_block = 0;  // If the remote place is in the arena...
  Place remote_port;                     // ...or else the port that it is.
};

// By value id. All of a stream's blocks share it.
using Slots = std::vector<Slot>;

// It goes through the block from start to end, and gives the same places for the same steps.
class Placer {
 public:
  Placer(const Schedule& schedule, const Block& block, const Sides& sides, const KnownValues& values, Slots& slots)
      : schedule_(schedule), block_(block), sides_(sides), values_(values), slots_(slots) {}

  // These two clear the segment, and take in what it is given.
  void begin_first(Segment& segment);
  void begin_next(Segment& segment, const Segment& previous);
  // With the instruction that ends it, or null at the end of the block.
  void end_segment(const Instruction* ending);

  // For results whose contents are known.
  void add_computed(const Instruction& instruction);
  void add_view(const Instruction& instruction) { alias(instruction.outputs[0], instruction.inputs[0], 0); }
  // Leaves the results within operand 0, at those offsets. False if they are better off in places of their own.
  bool add_parts(const Instruction& instruction, const dfp::Ints& offsets);
  void add_step(const Kernel& kernel, std::span<const Instruction> instructions);
  void add_step(const RemoteKernel& kernel, std::span<const Instruction> instructions);
  // Frees the places of the values that die in the instruction.
  void release(const Instruction& instruction);

  // Whether one of the instructions reads a value from before them that only the coprocessor has.
  bool reads_remote_values(std::span<const Instruction> instructions) const;

 private:
  void begin(Segment& segment);
  void bind(ValueId id, const Place& place);
  void define(ValueId id, const Place& place);
  void define_remote(ValueId id, const Place& port);
  void define_inner(std::span<const Instruction> instructions);
  void alias(ValueId id, ValueId source, size_t offset);
  Place allocate(ValueId id);
  Place allocate_held(ValueId id, bool may_be_remote);
  void allocate_remote(ValueId id);
  bool can_overwrite(ValueId operand, ValueId result, std::span<const Instruction> instructions) const;

  bool is_remote_result(uint32_t port) const { return port != Life::kNone && sides_.results.contains(port); }
  void hand_to(const Instruction& ending);
  void hand_out_results();
  bool is_remote_only(ValueId id) const;
  // Downloads those of the values that need it. The transfers take the ids from `first_id` on.
  void fetch(std::span<const ValueId> ids, size_t first_id);
  void release_uploaded();
  RemotePlace send(ValueId id, size_t transfer_id);

  const Schedule& schedule_;
  const Block& block_;
  const Sides& sides_;
  const KnownValues& values_;
  Slots& slots_;
  Segment* segment_ = nullptr;
  ArenaLayout arena_;
  ArenaLayout remote_arena_;
  std::vector<ArenaLayout::Handle> uploaded_;  // Blocks of the host's that are kept until it next waits for the queue.
  std::vector<size_t> held_references_;        // By tensor.
  std::vector<uint32_t> free_tensors_;
};

}  // namespace mxflow::runtime
