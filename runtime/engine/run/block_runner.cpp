// Running one block of a model.
#include "runtime/engine/run/block_runner.h"

#include <algorithm>
#include <cstring>

#include "runtime/engine/run/control_runner.h"
#include "runtime/engine/run/state_store.h"

namespace mxflow::runtime {
namespace {

// An arena that has had to grow gets some room to spare, since a decoder needs a little more for each token.
Tensor larger_arena(size_t needed, bool has_grown) {
  constexpr size_t kMostSpareBytes = size_t{8} << 20;
  const auto of_size = [](size_t bytes) { return Tensor(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(bytes)}); };
  const std::shared_ptr<dfp::Budget> budget = dfp::LimitScope::budget();
  const size_t spare = std::min(needed / 4, kMostSpareBytes);
  // The frame's outputs must still fit.
  return of_size(has_grown && (!budget || budget->is_far_from_full(needed + spare)) ? needed + spare : needed);
}

}  // namespace

BlockRunner::BlockRunner(Frame& frame, const Block& block, int depth)
    : frame_(frame),
      block_(block),
      depth_(depth),
      level_(frame.levels[depth]),
      plan_(frame.schedule, block, frame.pool.threads(), frame.values),
      steps_(frame) {}
BlockRunner::~BlockRunner() = default;

OutputShapes BlockRunner::prepare(std::span<const TensorView> inputs) {
  const Segment& first = plan_.start(inputs, {});
  make_room(first);
  OutputShapes shapes;
  for (const ValueId id : block_.results) {
    const uint32_t producer = frame_.schedule.life_of(id).producer;
    const bool is_planned =
        first.ending == nullptr || producer == Life::kNone || &block_.instructions[producer] < first.ending;
    const dfp::TensorType& type = is_planned ? frame_.type_of(id) : frame_.schedule.type_of(id);
    shapes.push_back(type.is_static() ? std::optional(type.sizes()) : std::nullopt);
  }
  return shapes;
}

void BlockRunner::run(std::span<const TensorView> inputs, std::span<Tensor* const> outputs, const RemotePorts& remote) {
  for (Segment* segment = &plan_.start(inputs, remote.sides());;
       segment = &plan_.follow(learn(*segment, outputs, remote))) {
    frame_.interruption.check();
    make_room(*segment);
    bind(*segment, inputs, outputs);
    if (frame_.queue) bind_remote(*segment, inputs, remote);
    steps_.run(*segment, level_.arena.bytes());
    if (segment->ending == nullptr) return collect(outputs, remote);
  }
}

// What the segment after this one depends on.
std::span<const TensorView> BlockRunner::learn(const Segment& segment, std::span<Tensor* const> outputs,
                                               const RemotePorts& remote) {
  const Instruction& ending = *segment.ending;
  learned_.clear();
  if (ending.kind == Instruction::Kind::kAwait) {
    for (const ValueId id : ending.inputs) learned_.add(frame_, id);
    return learned_.all();
  }
  std::unique_ptr<ControlRunner>& control = controls_[&ending];
  if (!control) control = std::make_unique<ControlRunner>(frame_, ending, depth_ + 1);
  control_results_.clear();
  control_ports_.clear();
  for (const Place& place : segment.control_results) {
    PlacedTensor* placed = place.kind == Place::Kind::kOutput ? remote.output(place.index) : nullptr;
    if (placed != nullptr) control_ports_.add_output(control_results_.size(), *placed);
    control_results_.push_back(place.kind == Place::Kind::kOutput ? outputs[place.index] : &level_.held[place.index]);
  }
  with_context([&] { return ending.describe(); },
               [&] { control->run(control_results_, segment.remote_operands, control_ports_); });
  for (const Tensor* result : control_results_) learned_.add(result->view());
  return learned_.all();
}

// Values of earlier segments move with the arena.
void BlockRunner::make_room(const Segment& segment) {
  const size_t earlier = plan_.segment_count() - 1;
  if (frame_.queue) frame_.queue->use_arena(depth_, segment.remote_bytes, earlier > 0);
  if (level_.held.size() < segment.held_tensors) level_.held.resize(segment.held_tensors);
  const size_t needed = segment.arena_bytes + segment.thread_bytes * frame_.pool.threads();
  if (needed <= arena_bytes()) return;
  const bool has_grown = arena_bytes() > 0;
  if (earlier == 0) level_.arena = Tensor();
  Tensor larger = larger_arena(needed, has_grown);
  std::ranges::copy(level_.arena.bytes(), larger.bytes().begin());
  level_.arena = std::move(larger);
  for (size_t index = 0; index < earlier; ++index) {
    for (const auto& [id, place] : plan_.segment(index).bindings) {
      if (place.kind == Place::Kind::kArena) frame_.addresses[id] = level_.arena.bytes().data() + place.offset;
    }
  }
}

void BlockRunner::shape_output(Tensor& output, ValueId id) {
  const dfp::TensorType& type = frame_.type_of(id);
  copy_sizes(type, sizes_);
  resize_result(frame_, output, type.element, sizes_);
}

void BlockRunner::shape_output(PlacedTensor& output, ValueId id) {
  const dfp::TensorType& type = frame_.type_of(id);
  copy_sizes(type, sizes_);
  with_context([] { return std::string("an output on the GPU"); }, [&] { output.resize(type.element, sizes_); });
}

void BlockRunner::bind(const Segment& segment, std::span<const TensorView> inputs, std::span<Tensor* const> outputs) {
  for (const auto& [id, place] : segment.bindings) {
    const void*& address = frame_.addresses[id];
    switch (place.kind) {
      case Place::Kind::kFixed:
        address = place.address;
        break;
      case Place::Kind::kInput:
        address = static_cast<const std::byte*>(inputs[place.index].data) + place.offset;
        break;
      case Place::Kind::kArena:
        address = level_.arena.bytes().data() + place.offset;
        break;
      case Place::Kind::kHeld:
        address = level_.held[place.index].bytes().data() + place.offset;
        break;
      case Place::Kind::kOutput:
        if (frame_.state != nullptr && frame_.state->is_appended(id)) break;
        // Views of the value that owns the buffer have its size, so only the first of them can move it.
        shape_output(*outputs[place.index], id);
        address = frame_.values.known[id]->bytes > 0 ? outputs[place.index]->bytes().data() : kEmptyPlace.address;
        break;
    }
  }
}

void BlockRunner::bind_remote(Segment& segment, std::span<const TensorView> inputs, const RemotePorts& remote) {
  const auto is_appended = [&](ValueId id) { return frame_.state != nullptr && frame_.state->is_appended(id); };
  for (const auto& [id, place] : segment.remote_bindings) {
    if (place.kind == Place::Kind::kInput) {
      frame_.handles[id] = inputs[place.index].data;
    } else if (!is_appended(id)) {
      shape_output(*remote.output(place.index), id);
      frame_.handles[id] = remote.output(place.index)->bytes().data();
    }
  }
  for (auto step = segment.steps.rbegin(); step != segment.steps.rend(); ++step) {
    auto* delivery = std::get_if<Delivery>(&step->work);
    if (delivery == nullptr) break;
    PlacedTensor& output = *remote.output(delivery->port);
    delivery->target = {};
    if (delivery->is_in_place && is_appended(delivery->value)) continue;
    if (frame_.state != nullptr && frame_.state->hand_through(delivery->value, &output.tensor())) continue;
    shape_output(output, delivery->value);
    if (!delivery->is_in_place) delivery->target = {output.bytes().data(), 0, output.bytes().size()};
  }
}

// Outputs that no kernel wrote in place are copied: inputs, constants and repeats.
void BlockRunner::collect(std::span<Tensor* const> outputs, const RemotePorts& remote) {
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (outputs[port] == nullptr || remote.output(port) != nullptr) continue;
    const ValueId id = block_.results[port];
    if (frame_.state != nullptr && frame_.state->hand_through(id, outputs[port])) continue;
    shape_output(*outputs[port], id);
    const std::span<std::byte> bytes = outputs[port]->bytes();
    if (bytes.data() != frame_.addresses[id] && !bytes.empty()) {
      std::memcpy(bytes.data(), frame_.addresses[id], bytes.size());
    }
  }
}

}  // namespace mxflow::runtime
