// Carrying a state's tensors from frame to frame.
#include "runtime/engine/run/state_store.h"

#include <algorithm>

#include "dfp-format/core/ops/attention.h"
#include "runtime/engine/plan/ports.h"

namespace mxflow::runtime {

StateStore::Claim::Claim(const StateStore& store) : is_busy_(store.is_busy_) {
  if (is_busy_.exchange(true)) invalid("the state is in use by another frame or thread");
}

StateStore::StateStore(std::shared_ptr<const StateLayout> layout, std::shared_ptr<dfp::Budget> budget)
    : layout_(std::move(layout)), allowance_{std::move(budget)}, slots_(fresh_slots()) {}

std::vector<StateStore::Slot> StateStore::fresh_slots() const {
  std::vector<Slot> slots;
  slots.reserve(layout_->links().size());
  for (const Link& link : layout_->links()) slots.emplace_back(link.side);
  return slots;
}

std::unique_ptr<StateStore> StateStore::copy() const {
  const Claim claim(*this);
  const dfp::LimitScope scope(allowance_);
  auto other = std::make_unique<StateStore>(layout_, allowance_.budget);
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Slot& slot = slots_[index];
    if (!slot.is_set) continue;
    const bool is_context = layout_->links()[index].kind == Lineage::Kind::kContext;
    other->slots_[index].value = is_context ? StateTensor{slot.value.tensor} : slot.value.copy();
    other->slots_[index].is_set = true;
  }
  return other;
}

int64_t StateStore::length_of(const Link& link, const Slot& slot) {
  const dfp::Ints& shape = slot.value.tensor->shape();
  return slot.is_set && link.kind == Lineage::Kind::kAppended && link.axis() < std::ssize(shape) ? shape[link.axis()]
                                                                                                 : 0;
}

void StateStore::truncate(int64_t steps) {
  const Claim claim(*this);
  if (steps < 0) invalid("cannot keep {} steps", steps);
  const std::vector<Link>& links = layout_->links();
  for (size_t index = 0; index < links.size(); ++index) {
    const std::string& name = links[index].input_port.name;
    if (links[index].kind == Lineage::Kind::kContext) continue;
    if (links[index].kind == Lineage::Kind::kReplaced) {
      invalid("the state cannot be cut back, as the model does more to {} than append steps; keep a copy instead",
              quote(name));
    }
    const int64_t length = length_of(links[index], slots_[index]);
    if (steps > length) invalid("cannot keep {} steps of {}, which has {}", steps, quote(name), length);
  }
  // All that may fail comes first.
  for (size_t index = 0; index < links.size(); ++index) {
    Slot& slot = slots_[index];
    if (length_of(links[index], slot) <= steps || slot.value.can_truncate()) continue;
    slot.value.copy_steps_to(slot.second(), links[index].axis(), steps);
  }
  for (size_t index = 0; index < links.size(); ++index) {
    Slot& slot = slots_[index];
    if (length_of(links[index], slot) <= steps) continue;
    slot.value.can_truncate() ? slot.value.truncate(links[index].axis(), steps) : slot.value.tensor.swap(slot.next);
  }
}

// A room stays, since its pages are resident.
void StateStore::reset() {
  const Claim claim(*this);
  std::vector<Slot> slots = fresh_slots();
  for (size_t index = 0; index < slots.size(); ++index) slots[index].spare_room = std::move(slots_[index].value.room);
  slots_ = std::move(slots);
}

int64_t StateStore::length() const {
  const Claim claim(*this);
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Link& link = layout_->links()[index];
    if (link.kind == Lineage::Kind::kAppended) return length_of(link, slots_[index]);
  }
  return 0;
}

void StateStore::read(std::string_view input, Tensor& copy) const {
  const Claim claim(*this);
  const std::vector<Link>& links = layout_->links();
  const auto link = std::ranges::find_if(links, [&](const Link& each) { return each.input_port.name == input; });
  if (link == links.end()) invalid("the state carries no input {}", quote(input));
  const Slot& slot = slots_[link - links.begin()];
  if (!slot.is_set) invalid("no frame has set {} yet", quote(input));
  slot.value.copy_to(copy);
}

PlacedTensor& StateStore::Slot::second() {
  if (!next) next = std::make_shared<PlacedTensor>(value.tensor->side());
  return *next;
}

void StateStore::Slot::lend(std::span<std::byte> memory, ElementType type, std::span<const int64_t> shape) {
  if (stand_in.memory().data() != memory.data() || stand_in.memory().size() != memory.size()) {
    stand_in = PlacedTensor::borrow(next->side(), memory);
  }
  stand_in.resize(type, shape);
  std::swap(*next, stand_in);
}

void StateStore::Slot::take_back() noexcept {
  if (next && next->is_borrowed()) std::swap(*next, stand_in);
}

// A buffer of the exact size would need fresh pages in every frame.
void StateStore::Slot::reserve() const {
  const size_t expected = value.tensor->bytes().size() + growth;
  if (next->memory().size() >= expected) return;
  next->clear();
  const size_t bytes = expected + expected / 4;
  const std::shared_ptr<dfp::Budget> budget = dfp::LimitScope::budget();
  if (budget && !budget->is_far_from_full(bytes)) return;
  next->resize(ElementType::kUint8, std::array{static_cast<int64_t>(bytes)});
}

void StateStore::supply(const Link& link, Slot& slot, const ModelInfo& model, std::span<const TensorView> inputs) {
  if (slot.is_set) {
    PlacedTensor& tensor = *slot.value.tensor;
    if (!fits(link.input_port, tensor.shape())) {
      refuse_carry(link.output_port, to_string(dfp::TensorType::of(tensor.tensor())), link.input_port);
    }
    slot.is_own = true;
    inputs_[link.input] = tensor.view();
    return;
  }
  const StateLayout::Start start = StateLayout::start_of(link, model, inputs);
  slot.start.resize(link.input_port.type, start.shape);
  std::ranges::fill(slot.start.bytes(), std::byte());
  slot.is_started = true;
  slot.is_guessed = start.is_guessed;
  inputs_[link.input] = slot.start.view();
}

// A context that is fed is uploaded at once, to serve this frame and the later ones.
void StateStore::place_inputs(const ModelInfo& model, RemotePorts& remote) {
  bool is_checked = false;
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Link& link = layout_->links()[index];
    Slot& slot = slots_[index];
    slot.is_remote = remote.sides().arguments.contains(link.input);
    if (!link.side || slot.is_remote || slot.is_started) continue;
    if (!slot.is_own) {
      if (link.kind != Lineage::Kind::kContext) continue;
      if (!std::exchange(is_checked, true)) check_inputs(model, inputs_);
      slot.fed.assign(inputs_[link.input], nullptr);
      inputs_[link.input] = slot.fed.view();
      slot.is_uploaded = true;
    }
    slot.is_remote = true;
    remote.add_input(link.input);
  }
}

std::span<const TensorView> StateStore::begin(const Schedule& schedule, std::span<const TensorView> inputs,
                                              std::span<Tensor*> outputs, RemotePorts& remote) {
  for (Slot& slot : slots_) slot.is_own = slot.is_started = slot.is_guessed = slot.is_uploaded = false;
  if (!layout_->is_for(schedule)) invalid("the state was made for another session");
  const ModelInfo& model = schedule.ports();
  if (inputs.size() != model.inputs.size()) check_inputs(model, inputs);
  inputs_.assign(inputs.begin(), inputs.end());
  for (size_t index = 0; index < slots_.size(); ++index) {
    const Link& link = layout_->links()[index];
    Slot& slot = slots_[index];
    if (is_left_out(inputs[link.input])) supply(link, slot, model, inputs);
    PlacedTensor& next = slot.second();
    if (slot.is_own && slot.growth > 0) slot.reserve();
    slot.outcome = link.output ? Outcome::kWritten : Outcome::kKept;
    if (!link.output || link.twin != StateLayout::kNone) continue;
    outputs[*link.output] = &next.tensor();
    if (link.side) remote.add_output(*link.output, next);
  }
  if (const auto missing = std::ranges::find_if(inputs_, is_left_out); missing != inputs_.end()) {
    invalid("input {} is neither fed nor carried", quote(model.inputs[missing - inputs_.begin()].name));
  }
  if (layout_->remote_memory() != nullptr) place_inputs(model, remote);
  return inputs_;
}

// Writing in place is harmless only behind the past's last step.
void StateStore::append(const Instruction& instruction, Slot& slot, Frame& frame) {
  using enum dfp::AppendSteps::Operand;
  const KnownValues& values = frame.values.known;
  std::vector<const void*>& addresses = slot.next->side() ? frame.handles : frame.addresses;
  const dfp::TensorType& type = values[instruction.outputs[0]]->fact.type;
  const std::array shape{type.dim(0).number(), type.dim(1).number(), type.dim(2).number(), type.dim(3).number()};
  bool is_in_place = slot.is_own;
  if (is_in_place && instruction.inputs.size() > kStarts && instruction.inputs[kStarts] != kNoValue) {
    const ValueId id = instruction.inputs[kStarts];
    const std::span starts(static_cast<const int64_t*>(frame.addresses[id]), values[id]->elements);
    is_in_place = std::ranges::count(starts, slot.value.tensor->shape()[2]) == std::ssize(starts);
  }
  Room& room = is_in_place ? slot.value.room : slot.spare_room;
  if (!room.fits(type.element, shape)) {
    slot.spare_room = {};
    if (is_in_place) {
      slot.value = slot.value.copy_with_room_for(shape);
      addresses[instruction.inputs[kPast]] = room.bytes().data();
    } else {
      room = Room(slot.next->side(), type.element, shape);
    }
  }
  slot.next->clear();
  slot.lend(room.bytes(), type.element, shape);
  slot.outcome = is_in_place ? Outcome::kGrown : Outcome::kMoved;
  addresses[instruction.outputs[0]] = room.bytes().data();
}

int64_t StateStore::room_of_result(const Slot& slot) {
  if (slot.outcome == Outcome::kWritten) return 0;
  return (slot.outcome == Outcome::kMoved ? slot.spare_room : slot.value.room).steps();
}

void StateStore::place(const Instruction& first, Frame& frame, Buffers& buffers) {
  using Kind = StateLayout::Role::Kind;
  if (first.outputs.empty()) return;
  const StateLayout::Role& role = layout_->role_of(first.outputs[0]);
  if (role.kind != Kind::kAppended && role.kind != Kind::kReader) return;
  rooms_ = {};
  buffers.input_rooms = rooms_;
  if (role.kind == Kind::kAppended) {
    Slot& slot = slots_[role.link];
    append(first, slot, frame);
    rooms_[dfp::AppendSteps::kPast] = slot.is_own ? slot.value.room.steps() : 0;
    buffers.output_room = room_of_result(slot);
    return;
  }
  for (const size_t operand : {dfp::Attention::kKeys, dfp::Attention::kValues}) {
    const StateLayout::Role& cache = layout_->role_of(first.inputs[operand]);
    if (cache.kind == Kind::kAppended) rooms_[operand] = room_of_result(slots_[cache.link]);
  }
}

bool StateStore::hand_through(ValueId id, const Tensor* result) {
  const StateLayout::Role& role = layout_->role_of(id);
  if (role.kind != StateLayout::Role::Kind::kHandedThrough) return false;
  Slot& slot = slots_[role.link];
  PlacedTensor& tensor = *slot.value.tensor;
  if (!slot.is_own || result != &slot.next->tensor() || tensor.bytes().empty()) return false;
  slot.lend(tensor.bytes(), tensor.type(), tensor.shape());
  slot.outcome = Outcome::kKept;
  return true;
}

// All that may throw at the end of a frame.
void StateStore::complete(const Link& link, Slot& slot) {
  const auto write = [&](const TensorView& source, bool is_remote) {
    slot.next->assign(source, is_remote ? layout_->remote_memory() : nullptr);
    slot.outcome = Outcome::kWritten;
  };
  if (link.twin != StateLayout::kNone) write(slots_[link.twin].next->view(), slots_[link.twin].next->side() != nullptr);
  if (link.placeholder == slot.next->shape()) {
    if (slot.is_started)
      invalid("the model took its branch that reads {}, but no frame has set that", quote(link.input_port.name));
    slot.outcome = Outcome::kKept;
  }
  if (slot.outcome == Outcome::kKept && slot.is_uploaded) {
    std::swap(*slot.next, slot.fed);
    slot.outcome = Outcome::kWritten;
  }
  if (slot.outcome == Outcome::kKept && !slot.is_own) write(inputs_[link.input], slot.is_remote);
  // A cache that started with a step of zeros would make every result wrong.
  if (slot.is_started && !slot.start.bytes().empty() && slot.start.shape() != slot.next->shape()) {
    invalid("the state started input {} as zeros of shape {}, but it came back as {}, so feed it the first time",
            quote(link.input_port.name), dfp::to_string(slot.start.shape()), dfp::to_string(slot.next->shape()));
  }
}

void StateStore::adopt(const Link& link, Slot& slot) noexcept {
  slot.take_back();
  slot.is_set = true;
  slot.start = Tensor();
  slot.fed.clear();
  slot.growth = 0;
  PlacedTensor& tensor = *slot.value.tensor;
  switch (slot.outcome) {
    case Outcome::kKept:
      break;
    case Outcome::kMoved:
      std::swap(slot.value.room, slot.spare_room);
      // Padded sequences take turns between two rooms.
      if (!slot.is_own) slot.spare_room = {};
      if (!tensor.is_borrowed()) tensor.clear();
      std::swap(tensor, slot.stand_in);
      break;
    case Outcome::kGrown:
      std::swap(tensor, slot.stand_in);
      break;
    case Outcome::kWritten:
      if (slot.is_own && slot.next->bytes().size() > tensor.bytes().size()) {
        slot.growth = slot.next->bytes().size() - tensor.bytes().size();
      }
      std::swap(slot.value.tensor, slot.next);
      slot.value.room = {};
      // Copies of the state may share a context.
      if (link.kind == Lineage::Kind::kContext || slot.next->is_borrowed()) slot.next.reset();
      break;
  }
}

void StateStore::commit() {
  for (size_t index = 0; index < slots_.size(); ++index) complete(layout_->links()[index], slots_[index]);
  for (size_t index = 0; index < slots_.size(); ++index) adopt(layout_->links()[index], slots_[index]);
}

void StateStore::abandon() noexcept {
  for (Slot& slot : slots_) {
    slot.take_back();
    slot.next.reset();
    slot.spare_room = {};
    slot.start = Tensor();
    slot.fed.clear();
  }
}

std::string StateStore::describe_guess() const {
  const auto slot = std::ranges::find_if(slots_, &Slot::is_guessed);
  if (slot == slots_.end()) return "";
  return fmt::format("; the state guessed the shape {} for input {}, so try feeding that the first time",
                     dfp::to_string(slot->start.shape()),
                     quote(layout_->links()[slot - slots_.begin()].input_port.name));
}

}  // namespace mxflow::runtime
