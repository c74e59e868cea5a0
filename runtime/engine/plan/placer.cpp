// Adding steps to a block's segments.
#include "runtime/engine/plan/placer.h"

#include <algorithm>

namespace mxflow::runtime {
namespace {

// A kernel that wrote where an upload has yet to read would have to wait for the queue, so small sources stay a while.
constexpr size_t kMostKeptUploadBytes = size_t{64} << 10;

size_t first_transfer_id(const Instruction& instruction) { return instruction.id - instruction.inputs.size(); }

}  // namespace

void Placer::begin(Segment& segment) {
  segment_ = &segment;
  segment.bindings.clear();
  segment.remote_bindings.clear();
  segment.remote_operands.clear();
  segment.steps.clear();
  segment.layers.clear();
  segment.control_results.clear();
  segment.thread_bytes = 0;
}

void Placer::begin_first(Segment& segment) {
  begin(segment);
  arena_.clear();
  remote_arena_.clear();
  uploaded_.clear();
  held_references_.clear();
  free_tensors_.clear();
  for (uint32_t port = 0; port < block_.arguments.size(); ++port) {
    const ValueId id = block_.arguments[port];
    const Place place{Place::Kind::kInput, port};
    sides_.arguments.contains(port) ? define_remote(id, place)
                                    : define(id, values_[id]->bytes == 0 ? kEmptyPlace : place);
  }
}

void Placer::begin_next(Segment& segment, const Segment& previous) {
  begin(segment);
  const Instruction& ending = *previous.ending;
  if (ending.kind == Instruction::Kind::kAwait) add_computed(ending);
  for (size_t index = 0; index < previous.control_results.size(); ++index) {
    const Place& place = previous.control_results[index];
    const bool is_remote = place.kind == Place::Kind::kOutput && is_remote_result(place.index);
    is_remote ? define_remote(ending.outputs[index], place) : define(ending.outputs[index], place);
  }
  release(ending);
}

void Placer::hand_to(const Instruction& ending) {
  for (size_t index = 0; index < ending.inputs.size(); ++index) {
    if (ending.is_branching() && index > 0 && slots_[ending.inputs[index]].remote.is_port) {
      segment_->remote_operands.add(index);
    } else {
      fetch(ending.inputs.subspan(index, 1), first_transfer_id(ending) + index);
    }
  }
  if (ending.kind != Instruction::Kind::kControl) return;
  for (const ValueId id : ending.outputs) segment_->control_results.push_back(allocate_held(id, ending.is_branching()));
}

void Placer::hand_out_results() {
  if (schedule_.coprocessor() == nullptr) return;
  const std::span<const ValueId> results = block_.results;
  for (uint32_t port = 0; port < results.size(); ++port) {
    if (!is_remote_result(port)) fetch(results.subspan(port, 1), block_.first_result_id + port);
  }
  for (uint32_t port = 0; port < results.size(); ++port) {
    if (!is_remote_result(port)) continue;
    const Slot& slot = slots_[results[port]];
    const bool is_in_place =
        slot.remote.is_port && slot.remote_port.kind == Place::Kind::kOutput && slot.remote_port.index == port;
    segment_->steps.push_back({Delivery{results[port], port, slot.remote, is_in_place}, block_.first_result_id + port});
  }
}

void Placer::end_segment(const Instruction* ending) {
  ending != nullptr ? hand_to(*ending) : hand_out_results();
  release_uploaded();
  segment_->ending = ending;
  segment_->arena_bytes = arena_.peak();
  segment_->remote_bytes = remote_arena_.peak();
  segment_->held_tensors = held_references_.size();
}

void Placer::bind(ValueId id, const Place& place) {
  slots_[id].place = place;
  segment_->bindings.push_back({id, place});
}

void Placer::define(ValueId id, const Place& place) {
  slots_[id].remote = {};
  bind(id, place);
}

void Placer::define_remote(ValueId id, const Place& port) {
  if (values_[id]->bytes == 0) return define(id, kEmptyPlace);
  define(id, {});
  slots_[id].remote = {.bytes = values_[id]->bytes, .is_port = true};
  slots_[id].remote_port = port;
  segment_->remote_bindings.push_back({id, port});
}

// The values that never leave a kernel.
void Placer::define_inner(std::span<const Instruction> instructions) {
  for (const Instruction& instruction : instructions.first(instructions.size() - 1)) {
    for (const ValueId id : instruction.outputs) define(id, {});
  }
}

void Placer::alias(ValueId id, ValueId source, size_t offset) {
  Slot& slot = slots_[id] = slots_[source];
  slot.place.offset += offset;
  if (slot.place.kind == Place::Kind::kArena) arena_.retain(slot.place.index);
  if (slot.place.kind == Place::Kind::kHeld) ++held_references_[slot.place.index];
  if (slot.remote.is_in_arena()) remote_arena_.retain(slot.remote_block);
  if (slot.remote.is_port) segment_->remote_bindings.push_back({id, slot.remote_port});
  bind(id, slot.place);
}

Place Placer::allocate(ValueId id) {
  if (values_[id]->bytes == 0) return kEmptyPlace;
  const uint32_t port = schedule_.life_of(id).port;
  if (port != Life::kNone && !is_remote_result(port)) return {Place::Kind::kOutput, port};
  const ArenaLayout::Handle block = arena_.allocate(values_[id]->bytes);
  return {Place::Kind::kArena, block, arena_.offset_of(block)};
}

Place Placer::allocate_held(ValueId id, bool may_be_remote) {
  const uint32_t port = schedule_.life_of(id).port;
  if (port != Life::kNone && (may_be_remote || !is_remote_result(port))) return {Place::Kind::kOutput, port};
  if (free_tensors_.empty()) {
    free_tensors_.push_back(held_references_.size());
    held_references_.push_back(0);
  }
  const uint32_t tensor = free_tensors_.back();
  free_tensors_.pop_back();
  held_references_[tensor] = 1;
  return {Place::Kind::kHeld, tensor};
}

void Placer::allocate_remote(ValueId id) {
  Slot& slot = slots_[id];
  slot.remote_block = remote_arena_.allocate(values_[id]->bytes);
  slot.remote = {.offset = remote_arena_.offset_of(slot.remote_block), .bytes = values_[id]->bytes};
}

void Placer::release(const Instruction& instruction) {
  for (const ValueId id : instruction.dying) {
    const Slot& slot = slots_[id];
    if (slot.place.kind == Place::Kind::kArena) arena_.release(slot.place.index);
    if (slot.place.kind == Place::Kind::kHeld && --held_references_[slot.place.index] == 0) {
      free_tensors_.push_back(slot.place.index);
    }
    if (slot.remote.is_in_arena()) remote_arena_.release(slot.remote_block);
  }
}

void Placer::add_computed(const Instruction& instruction) {
  for (const ValueId id : instruction.outputs) define(id, {.address = values_[id]->fact.value->bytes().data()});
}

// A block's result is better written straight to its place.
bool Placer::add_parts(const Instruction& instruction, const dfp::Ints& offsets) {
  const Slot& whole = slots_[instruction.inputs[0]];
  if (whole.place.kind == Place::Kind::kFixed || whole.place.kind == Place::Kind::kOutput || whole.remote.bytes > 0 ||
      std::ranges::any_of(instruction.outputs, [&](ValueId id) { return schedule_.life_of(id).port != Life::kNone; })) {
    return false;
  }
  for (size_t index = 0; index < offsets.size(); ++index) {
    alias(instruction.outputs[index], instruction.inputs[0], offsets[index]);
  }
  return true;
}

// Whether nothing else needs the operand's bytes, not even another operand of the same kernel.
bool Placer::can_overwrite(ValueId operand, ValueId result, std::span<const Instruction> instructions) const {
  const Place& place = slots_[operand].place;
  return place.kind == Place::Kind::kArena && !arena_.is_shared(place.index) &&
         schedule_.life_of(operand).last_use <= &instructions.back() - block_.instructions.data() &&
         schedule_.life_of(result).port == Life::kNone && values_[operand]->bytes == values_[result]->bytes &&
         std::ranges::count(inputs_of(instructions), operand) == 1;
}

void Placer::add_step(const Kernel& kernel, std::span<const Instruction> instructions) {
  define_inner(instructions);
  const bool has_coprocessor = schedule_.coprocessor() != nullptr;
  for (size_t index = 0; has_coprocessor && index < instructions.size(); ++index) {
    fetch(instructions[index].inputs, first_transfer_id(instructions[index]));
  }
  const std::span<const ValueId> results = instructions.back().outputs;
  for (const ValueId id : results) {
    const ValueId tied = kernel.tie && id == results[0] ? inputs_of(instructions)[*kernel.tie] : kNoValue;
    const bool is_tied = tied != kNoValue && can_overwrite(tied, id, instructions);
    if (is_tied) arena_.retain(slots_[tied].place.index);
    define(id, is_tied ? slots_[tied].place : allocate(id));
  }
  HostWork work{&kernel};
  segment_->thread_bytes = std::max(segment_->thread_bytes, kernel.thread_bytes);
  if (kernel.scratch_bytes > 0) {
    const ArenaLayout::Handle scratch = arena_.allocate(kernel.scratch_bytes);
    work.scratch_offset = arena_.offset_of(scratch);
    arena_.release(scratch);
  }
  // Its transfers come before it in a profile.
  segment_->steps.push_back({work, (has_coprocessor ? instructions.back() : instructions.front()).id, instructions});
}

void Placer::add_step(const RemoteKernel& kernel, std::span<const Instruction> instructions) {
  define_inner(instructions);
  RemoteWork work{&kernel};
  for (const Instruction& instruction : instructions) {
    for (size_t index = 0; index < instruction.inputs.size(); ++index) {
      const size_t operand = work.inputs.size();
      const size_t transfer_id = first_transfer_id(instruction) + index;
      if (kernel.check && operand == kernel.checked_operand) fetch(instruction.inputs.subspan(index, 1), transfer_id);
      const bool is_read = std::ranges::count(kernel.operands, operand) > 0;
      work.inputs.push_back(is_read ? send(instruction.inputs[index], transfer_id) : RemotePlace());
    }
  }
  for (const ValueId id : instructions.back().outputs) {
    if (const uint32_t port = schedule_.life_of(id).port; is_remote_result(port)) {
      define_remote(id, {Place::Kind::kOutput, port});
    } else {
      define(id, values_[id]->bytes > 0 ? Place() : kEmptyPlace);
      if (values_[id]->bytes > 0) allocate_remote(id);
    }
    work.outputs.push_back(slots_[id].remote);
  }
  if (kernel.scratch_bytes > 0) {
    const ArenaLayout::Handle scratch = remote_arena_.allocate(kernel.scratch_bytes);
    work.scratch = {.offset = remote_arena_.offset_of(scratch), .bytes = kernel.scratch_bytes};
    remote_arena_.release(scratch);
  }
  segment_->steps.push_back({std::move(work), instructions.back().id, instructions});
}

bool Placer::is_remote_only(ValueId id) const {
  return id != kNoValue && slots_[id].remote.bytes > 0 && slots_[id].place.is_nowhere();
}

bool Placer::reads_remote_values(std::span<const Instruction> instructions) const {
  return std::ranges::any_of(inputs_of(instructions), [&](ValueId id) {
    if (!is_remote_only(id)) return false;
    const uint32_t producer = schedule_.life_of(id).producer;
    return producer == Life::kNone || producer < instructions.data() - block_.instructions.data();
  });
}

void Placer::fetch(std::span<const ValueId> ids, size_t first_id) {
  for (size_t index = 0; index < ids.size(); ++index) {
    if (!is_remote_only(ids[index])) continue;
    bind(ids[index], allocate(ids[index]));
    segment_->steps.push_back({Transfer{ids[index], slots_[ids[index]].remote}, first_id + index});
    release_uploaded();
  }
}

void Placer::release_uploaded() {
  for (const ArenaLayout::Handle block : uploaded_) arena_.release(block);
  uploaded_.clear();
}

RemotePlace Placer::send(ValueId id, size_t transfer_id) {
  if (values_[id]->bytes == 0) return {};
  if (slots_[id].remote.bytes > 0) return slots_[id].remote;
  if (schedule_.is_constant(id)) return schedule_.coprocessor()->place_of_constant(*values_[id]->fact.value);
  allocate_remote(id);
  if (const Place& place = slots_[id].place;
      place.kind == Place::Kind::kArena && values_[id]->bytes <= kMostKeptUploadBytes) {
    arena_.retain(uploaded_.emplace_back(place.index));
  }
  segment_->steps.push_back({Transfer{id, slots_[id].remote, true}, transfer_id});
  return slots_[id].remote;
}

}  // namespace mxflow::runtime
