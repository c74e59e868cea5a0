// The one plan that a stream keeps for a block.
#include "runtime/engine/plan/plan.h"

#include <algorithm>

#include "runtime/engine/threads/forks.h"

namespace mxflow::runtime {
namespace {

// What so many walks in a row have not used is dropped. Sentences and sounds come in some dozens of lengths.
constexpr size_t kWalksRemembered = 32;

}  // namespace

ValueTables::ValueTables(const Schedule& schedule) : known(schedule.value_count()), slots(known.size()) {
  for (const Schedule::Constant& constant : schedule.constants()) {
    known[constant.id] = constant.known.get();
    slots[constant.id].place.address = constant.address;
  }
}

Plan::Plan(const Schedule& schedule, const Block& block, int threads, ValueTables& tables)
    : schedule_(schedule),
      block_(block),
      values_(tables.known),
      shapings_(block.instructions.size()),
      shaper_(schedule, values_),
      chooser_(schedule, block, threads, values_, shapings_),
      placer_(schedule, block, sides_, values_, tables.slots) {}

Segment& Plan::start(std::span<const TensorView> inputs, const Sides& sides) {
  if (sides != sides_) {
    valid_ = 0;
    sides_ = sides;
  }
  return enter(0, inputs);
}

Segment& Plan::follow(std::span<const TensorView> learned) { return enter(current_ + 1, learned); }

std::span<const ValueId> Plan::given_values(size_t index) const {
  return index == 0 ? block_.arguments : segments_[index - 1].ending->outputs;
}

Segment& Plan::enter(size_t index, std::span<const TensorView> tensors) {
  if (index == segments_.size()) segments_.emplace_back();
  current_ = index;
  std::vector<KnownPtr>& given = segments_[index].given;
  const auto matches = [](const KnownPtr& known, const TensorView& tensor) { return known && known->matches(tensor); };
  if (index < valid_ && std::ranges::equal(given, tensors, matches)) return segments_[index];

  const ForkBarrier barrier;  // Kernels that are reshaped may fill caches that all streams share.
  const size_t first = std::exchange(valid_, 0) == index ? index : 0;
  const Instruction* ending = index > 0 ? segments_[index - 1].ending : nullptr;
  const bool has_contents = ending != nullptr && ending->kind == Instruction::Kind::kAwait;
  const auto learn = [&] {
    given.resize(tensors.size());
    for (size_t port = 0; port < tensors.size(); ++port) {
      // An earlier walk may have had another instruction end the segment before.
      if (ending == nullptr && matches(given[port], tensors[port])) continue;
      given[port] = shaper_.learn(given_values(index)[port], tensors[port], has_contents);
    }
  };
  ending != nullptr ? with_context([&] { return ending->describe(); }, learn) : learn();
  if (index == 0 && &block_ == &schedule_.body()) check_symbols(tensors);
  if (first == 0) chooser_.drop_heavy();
  if (first == 0 && ++walks_ % kWalksRemembered == 0) {
    chooser_.drop_unused();
    shaper_.drop_unused();
  }
  // The segments that have run come out as they were, and leave the placer where this one starts.
  for (size_t segment = first; segment <= index; ++segment) walk(segment);
  valid_ = index + 1;
  return segments_[index];
}

// Passes take the sizes of one symbol to be equal.
void Plan::check_symbols(std::span<const TensorView> inputs) {
  symbol_sizes_.assign(schedule_.symbol_count(), std::nullopt);
  for (size_t port = 0; port < inputs.size(); ++port) {
    for (int64_t axis = 0; axis < std::ssize(inputs[port].shape); ++axis) {
      const dfp::Dim dim = schedule_.type_of(block_.arguments[port]).dim(axis);
      if (!dim.is_symbol()) continue;
      const int64_t size = inputs[port].shape[axis];
      std::optional<int64_t>& known = symbol_sizes_[dim.symbol_id()];
      if (known && *known != size) {
        invalid("input {}: axis {} has size {}, but must equal an earlier one of size {}",
                quote(schedule_.ports().inputs[port].name), axis, size, *known);
      }
      known = size;
    }
  }
}

void Plan::walk(size_t index) {
  Segment& segment = segments_[index];
  const std::span<const ValueId> ids = given_values(index);
  for (size_t port = 0; port < ids.size(); ++port) values_[ids[port]] = segment.given[port].get();
  index == 0 ? placer_.begin_first(segment) : placer_.begin_next(segment, segments_[index - 1]);

  const std::span<const Instruction> all = block_.instructions;
  const size_t begin = index == 0 ? 0 : segments_[index - 1].ending + 1 - all.data();
  const size_t end = shape_from(begin);
  for (std::span<const Instruction> rest = all.subspan(begin, end - begin); !rest.empty();) {
    const size_t covered = place(rest);
    for (const Instruction& instruction : rest.first(covered)) placer_.release(instruction);
    rest = rest.subspan(covered);
  }
  placer_.end_segment(end < all.size() ? &all[end] : nullptr);
}

// Goes on as far as shapes can be known, and returns where that is.
size_t Plan::shape_from(size_t begin) {
  size_t index = begin;
  for (; index < block_.instructions.size(); ++index) {
    const Instruction& instruction = block_.instructions[index];
    if (instruction.kind == Instruction::Kind::kControl) break;
    if (instruction.kind != Instruction::Kind::kAwait) {
      shapings_[index] = &shaper_.shape(instruction);
      continue;
    }
    if (std::ranges::any_of(instruction.inputs, [&](ValueId id) { return !values_[id]->fact.value; })) break;
    for (size_t operand = 0; operand < instruction.inputs.size(); ++operand) {
      values_[instruction.outputs[operand]] = values_[instruction.inputs[operand]];
    }
  }
  return index;
}

// Places as many instructions as there is one kernel for, and returns how many.
size_t Plan::place(std::span<const Instruction> rest) {
  const Instruction& first = rest[0];
  const Shaping* shaping = shapings_[&first - block_.instructions.data()];
  if (first.kind == Instruction::Kind::kAwait || shaping->is_computed) {
    placer_.add_computed(first);
    return 1;
  }
  if (first.kind == Instruction::Kind::kView) {
    placer_.add_view(first);
    return 1;
  }
  if (const size_t covered = place_on_coprocessor(rest); covered > 0) return covered;
  if (const Chosen<Kernel> chosen = chooser_.together(rest); chosen.kernel != nullptr) {
    placer_.add_step(*chosen.kernel, rest.first(chosen.instructions));
    return chosen.instructions;
  }
  if (!shaping->parts || !placer_.add_parts(first, *shaping->parts))
    placer_.add_step(chooser_.alone(rest), rest.first(1));
  return 1;
}

size_t Plan::place_on_coprocessor(std::span<const Instruction> rest) {
  if (rest[0].affinity == Affinity::kHost) return 0;
  const std::span<const Instruction> group = rest.first(std::max<size_t>(rest[0].group_size, 1));
  const bool must_go = rest[0].affinity == Affinity::kCoprocessor || placer_.reads_remote_values(group);
  if (!must_go && !group.back().feeds_coprocessor) return 0;
  const Chosen<RemoteKernel> chosen = chooser_.on_coprocessor(rest, must_go);
  if (chosen.kernel != nullptr) placer_.add_step(*chosen.kernel, rest.first(chosen.instructions));
  return chosen.instructions;
}

}  // namespace mxflow::runtime
