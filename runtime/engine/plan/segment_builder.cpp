// Adding slots and steps to a segment.
#include "runtime/engine/plan/segment_builder.h"
#include "dfp-format/base/limits.h"

#include <algorithm>

namespace mxflow::runtime {
namespace {

// Gives empty tensors an address, as a null one marks an absent operand.
alignas(ArenaLayout::kAlignment) constexpr std::byte kNoBytes{};

size_t first_transfer_id(const Instruction& instruction) { return instruction.id - instruction.inputs.size(); }

}  // namespace

void SegmentBuilder::define(dfp::ValueId id, dfp::Fact fact, Place place, RemotePlace remote) {
  // Ports and passes rely on the stored types, which may say more than the verifier could confirm.
  const dfp::TensorType& stored = schedule_.model().values[id].fact.type;
  if (!compatible(stored, fact.type)) {
    invalid("its result is {}, where the program states {}", to_string(fact.type), to_string(stored));
  }
  // Kernels make tables that grow with their tensors, so this cannot wait for the arena.
  dfp::LimitScope::require_room_for(fact.type.byte_size());
  table_[id] = &segment_.slots.emplace_back(Slot{id, std::move(fact), place, remote});
}

void SegmentBuilder::define_input(dfp::ValueId id, const TensorView& tensor, size_t port) {
  dfp::TensorType type = dfp::TensorType::of(tensor.type, tensor.shape);
  const Place place = type.element_count() == 0 ? Place{.address = &kNoBytes} : Place{Place::Kind::kInput, port};
  define(id, {std::move(type)}, place);
}

void SegmentBuilder::alias(dfp::ValueId id, dfp::Fact fact, dfp::ValueId source, size_t offset) {
  Place place = table_[source]->place;
  const RemotePlace remote = table_[source]->remote;
  place.index += offset;
  if (place.kind == Place::Kind::kArena) segment_.arena.retain(place.index);
  if (remote.bytes > 0) segment_.remote_arena.retain(remote.offset);
  define(id, std::move(fact), place, remote);
}

Place SegmentBuilder::allocate(dfp::ValueId id, const dfp::TensorType& type) {
  if (type.element_count() == 0) return {.address = &kNoBytes};
  if (const std::optional<size_t> port = schedule_.output_for(id)) return {Place::Kind::kOutput, *port};
  return {Place::Kind::kArena, segment_.arena.allocate(type.byte_size())};
}

RemotePlace SegmentBuilder::allocate_remote(const dfp::TensorType& type) {
  return {.offset = segment_.remote_arena.allocate(type.byte_size()), .bytes = type.byte_size()};
}

void SegmentBuilder::release(std::span<const dfp::ValueId> ids) {
  for (const dfp::ValueId id : ids) {
    const Slot& slot = *table_[id];
    if (slot.place.kind == Place::Kind::kArena) segment_.arena.release(slot.place.index);
    if (slot.remote.bytes > 0) segment_.remote_arena.release(slot.remote.offset);
  }
}

bool SegmentBuilder::is_remote_only(dfp::ValueId id) const {
  return id != dfp::kNoValue && table_[id]->remote.bytes > 0 && table_[id]->place.is_nowhere();
}

void SegmentBuilder::fetch(std::span<const dfp::ValueId> ids, size_t first_id) {
  for (size_t index = 0; index < ids.size(); ++index) {
    if (!is_remote_only(ids[index])) continue;
    const Slot& slot = *table_[ids[index]];
    define(slot.id, slot.fact, allocate(slot.id, slot.fact.type), slot.remote);
    segment_.steps.push_back({Transfer{slot.id, slot.remote}, first_id + index});
  }
}

void SegmentBuilder::fetch_operand(const Instruction& instruction, size_t index) {
  fetch(instruction.inputs.subspan(index, 1), first_transfer_id(instruction) + index);
}

RemotePlace SegmentBuilder::send(dfp::ValueId id, size_t transfer_id) {
  const Slot& slot = *table_[id];
  if (slot.remote.bytes > 0 || slot.fact.type.element_count() == 0) return slot.remote;
  if (schedule_.is_constant(id)) return schedule_.coprocessor()->place_of_constant(id, *slot.fact.value);
  const RemotePlace remote = allocate_remote(slot.fact.type);
  define(id, slot.fact, slot.place, remote);
  segment_.steps.push_back({Transfer{id, remote, true}, transfer_id});
  return remote;
}

Step& SegmentBuilder::start_step(std::span<const Instruction> instructions) {
  // Its transfers come before it in a profile.
  const size_t id = (schedule_.coprocessor() != nullptr ? instructions.back() : instructions.front()).id;
  Step& step = segment_.steps.emplace_back(Step{.id = id, .instructions = instructions});
  for (const Instruction& instruction : instructions) {
    step.inputs.insert(step.inputs.end(), instruction.inputs.begin(), instruction.inputs.end());
  }
  return step;
}

void SegmentBuilder::add_step(Kernel kernel, std::span<const Instruction> instructions) {
  const size_t end = segment_.slots.size();
  for (const Instruction& instruction : instructions) fetch(instruction.inputs, first_transfer_id(instruction));
  for (size_t index = end - instructions.back().node->outputs.size(); index < end; ++index) {
    Slot& result = segment_.slots[index];
    result.place = allocate(result.id, result.fact.type);
  }
  HostWork work{std::move(kernel)};
  if (work.kernel.scratch_bytes > 0) {
    work.scratch_offset = segment_.arena.allocate(work.kernel.scratch_bytes);
    segment_.arena.release(work.scratch_offset);
  }
  start_step(instructions).work = std::move(work);
}

void SegmentBuilder::add_step(RemoteKernel kernel, std::span<const Instruction> instructions) {
  const size_t end = segment_.slots.size();
  RemoteWork work{std::move(kernel)};
  const std::vector<size_t>& read = work.kernel.operands;
  for (const Instruction& instruction : instructions) {
    for (size_t index = 0; index < instruction.inputs.size(); ++index) {
      const size_t operand = work.inputs.size();
      if (work.kernel.check && operand == work.kernel.checked_operand) fetch_operand(instruction, index);
      work.inputs.push_back(std::count(read.begin(), read.end(), operand) > 0
                                ? send(instruction.inputs[index], first_transfer_id(instruction) + index)
                                : RemotePlace());
    }
  }
  for (size_t index = end - instructions.back().node->outputs.size(); index < end; ++index) {
    Slot& result = segment_.slots[index];
    if (result.fact.type.element_count() > 0) {
      result.remote = allocate_remote(result.fact.type);
    } else {
      result.place = allocate(result.id, result.fact.type);
    }
    work.outputs.push_back(result.remote);
  }
  start_step(instructions).work = std::move(work);
}

}  // namespace mxflow::runtime
