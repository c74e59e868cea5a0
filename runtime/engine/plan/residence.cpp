// Which of a model's ports are better kept in the coprocessor's memory.
#include "runtime/engine/plan/residence.h"

#include <algorithm>

namespace mxflow::runtime {

Residence::Residence(const Schedule& schedule)
    : schedule_(schedule), is_read_(schedule.value_count()), is_made_(schedule.value_count()) {
  if (schedule.coprocessor() == nullptr) return;
  find_read(schedule.body());
  find_made(schedule.body());
}

bool Residence::is_read_remotely(size_t input) const {
  const ElementType type = schedule_.ports().inputs[input].type;
  return type != ElementType::kInt64 && type != ElementType::kInt32 && is_read_[schedule_.body().arguments[input]];
}

void Residence::find_read(const Block& block) {
  for (size_t index = block.instructions.size(); index-- > 0;) {
    const Instruction& instruction = block.instructions[index];
    if (instruction.is_branching()) {
      for (const Block& branch : instruction.blocks) {
        find_read(branch);
        for (size_t port = 0; port < branch.captures.size(); ++port) {
          if (is_read_[branch.arguments[port]]) is_read_[branch.captures[port]] = true;
        }
      }
    }
    const bool is_wanted = std::ranges::any_of(instruction.outputs, [&](ValueId id) { return is_read_[id]; });
    if (instruction.affinity == Affinity::kHost || (instruction.affinity == Affinity::kEither && !is_wanted)) continue;
    for (size_t operand = 0; operand < instruction.inputs.size(); ++operand) {
      const ValueId id = instruction.inputs[operand];
      if (id != kNoValue && !instruction.op.signature().is_shape_operand(operand)) is_read_[id] = true;
    }
  }
}

void Residence::find_made(const Block& block) {
  for (const Instruction& instruction : block.instructions) {
    if (instruction.is_branching()) {
      for (const Block& branch : instruction.blocks) {
        find_made(branch);
        for (size_t port = 0; port < branch.results.size(); ++port) {
          if (is_made_[branch.results[port]]) is_made_[instruction.outputs[port]] = true;
        }
      }
    }
    const bool follows =
        std::ranges::any_of(instruction.inputs, [&](ValueId id) { return id != kNoValue && is_made_[id]; });
    if (instruction.affinity == Affinity::kHost || (instruction.affinity == Affinity::kEither && !follows)) continue;
    for (const ValueId id : instruction.outputs) is_made_[id] = true;
  }
}

}  // namespace mxflow::runtime
