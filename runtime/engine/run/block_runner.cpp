// Running one block of a model.
#include "runtime/engine/run/block_runner.h"

#include <algorithm>
#include <cstring>

#include "runtime/engine/run/control_runner.h"

namespace mxflow::runtime {
namespace {

void append(std::string& key, const void* bytes, size_t size) {
  if (size > 0) key.append(static_cast<const char*>(bytes), size);
}

void append(std::string& key, uint64_t number) { append(key, &number, sizeof number); }

// A first segment's key is 0 and the inputs' shapes. A later one's is its forerunner's serial, and the shapes or the
// contents that it depends on.
void write_key(std::string& key, uint64_t forerunner, std::span<const TensorView> tensors, bool by_contents) {
  key.clear();
  append(key, forerunner);
  for (const TensorView& tensor : tensors) {
    append(key, tensor.shape.size());
    append(key, tensor.shape.data(), tensor.shape.size_bytes());
    if (by_contents) append(key, tensor.data, byte_size(tensor.type, tensor.shape));
  }
}

}  // namespace

BlockRunner::BlockRunner(Frame& frame, const Block& block, int depth)
    : frame_(frame), block_(block), depth_(depth), arena_(frame.levels[depth].arena), steps_(frame) {}
BlockRunner::BlockRunner(BlockRunner&&) noexcept = default;
BlockRunner::~BlockRunner() = default;

OutputShapes BlockRunner::prepare(std::span<const TensorView> inputs) {
  find_first_segment(inputs);
  grow_arena();
  const std::vector<dfp::ValueId>& results = block_.region->results;
  std::map<dfp::ValueId, std::optional<dfp::Ints>> known;
  for (const dfp::ValueId id : results) {
    const dfp::TensorType& type = frame_.schedule.model().values[id].fact.type;
    known[id] = type.is_static() ? std::optional(type.sizes()) : std::nullopt;
  }
  for (const Slot& slot : chain_[0].segment->slots) {
    if (known.contains(slot.id)) known[slot.id] = slot.fact.type.sizes();
  }
  OutputShapes shapes;
  for (const dfp::ValueId id : results) shapes.push_back(known[id]);
  return shapes;
}

void BlockRunner::run(std::span<const TensorView> inputs, std::span<Tensor> outputs) {
  find_first_segment(inputs);
  const Instruction* control = nullptr;
  std::span<const TensorView> learned;
  while (true) {
    frame_.interruption.check();
    grow_arena();
    bind(inputs, outputs);
    if (control != nullptr) take_results(*control, learned);
    Segment& segment = *chain_.back().segment;
    steps_.run(segment.steps, arena_.bytes());
    if (segment.is_last()) break;
    control = segment.control;
    learned = learn(segment);
    find_next_segment(learned);
  }
  collect(outputs);
}

void BlockRunner::find_first_segment(std::span<const TensorView> inputs) {
  chain_.clear();
  write_key(key_, 0, inputs, false);
  const PlanCache::Entry* entry = plans_.find(key_);
  if (entry == nullptr) entry = &plans_.insert(key_, plan_first_segment(plan_context(), inputs), 1);
  chain_.push_back(*entry);
}

void BlockRunner::find_next_segment(std::span<const TensorView> learned) {
  const Segment& previous = *chain_.back().segment;
  write_key(key_, chain_.back().serial, learned, previous.control == nullptr);
  const PlanCache::Entry* entry = plans_.find(key_);
  if (entry == nullptr) {
    entry = &plans_.insert(key_, plan_next_segment(plan_context(), previous, learned), chain_.size() + 1);
  }
  chain_.push_back(*entry);
}

// What the segment after this one depends on.
std::span<const TensorView> BlockRunner::learn(const Segment& segment) {
  if (segment.control == nullptr) {
    awaited_.clear();
    for (const dfp::ValueId id : segment.awaited) awaited_.add(frame_, id);
    return awaited_.all();
  }
  std::unique_ptr<ControlRunner>& control = controls_[segment.control];
  if (!control) control = std::make_unique<ControlRunner>(frame_, *segment.control, depth_ + 1);
  const dfp::Node& node = *segment.control->node;
  return with_context([&] { return dfp::describe_node(node.op, node.origins); }, [&] { return control->run(); });
}

void BlockRunner::take_results(const Instruction& control, std::span<const TensorView> results) {
  for (size_t index = 0; index < results.size(); ++index) {
    const size_t size = byte_size(results[index].type, results[index].shape);
    if (size > 0) {
      std::memcpy(const_cast<void*>(frame_.addresses[control.node->outputs[index]]), results[index].data, size);
    }
  }
}

// Values of earlier segments move with the arena.
void BlockRunner::grow_arena() {
  if (frame_.queue) frame_.queue->use_arena(depth_, chain_.back().segment->remote_arena.peak(), chain_.size() > 1);
  const size_t needed = chain_.back().segment->arena.peak();
  if (needed <= arena_bytes()) return;
  if (chain_.size() == 1) arena_ = Tensor();
  Tensor larger(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(needed)});
  std::copy(arena_.bytes().begin(), arena_.bytes().end(), larger.bytes().begin());
  arena_ = std::move(larger);
  for (size_t index = 0; index + 1 < chain_.size(); ++index) {
    for (const Slot& slot : chain_[index].segment->slots) {
      if (slot.place.kind == Place::Kind::kArena) frame_.addresses[slot.id] = arena_.bytes().data() + slot.place.index;
    }
  }
}

void BlockRunner::shape_output(std::span<Tensor> outputs, size_t port, const dfp::TensorType& type) {
  copy_sizes(type, sizes_);
  with_context([&] { return fmt::format("output {}", port); }, [&] { outputs[port].resize(type.element, sizes_); });
}

void BlockRunner::bind(std::span<const TensorView> inputs, std::span<Tensor> outputs) {
  for (const Slot& slot : chain_.back().segment->slots) {
    frame_.table[slot.id] = &slot;
    const size_t index = slot.place.index;
    switch (slot.place.kind) {
      case Place::Kind::kFixed:
        frame_.addresses[slot.id] = slot.place.address;
        break;
      case Place::Kind::kInput:
        frame_.addresses[slot.id] = inputs[index].data;
        break;
      case Place::Kind::kArena:
        frame_.addresses[slot.id] = arena_.bytes().data() + index;
        break;
      case Place::Kind::kOutput:
        // Views of the value that owns the buffer have its size, so only the first of them can move it.
        shape_output(outputs, index, slot.fact.type);
        frame_.addresses[slot.id] = outputs[index].bytes().data();
        break;
    }
  }
}

// Outputs that no kernel wrote in place are copied: inputs, constants and repeats.
void BlockRunner::collect(std::span<Tensor> outputs) {
  for (size_t port = 0; port < outputs.size(); ++port) {
    const dfp::ValueId id = block_.region->results[port];
    shape_output(outputs, port, frame_.table[id]->fact.type);
    const std::span<std::byte> bytes = outputs[port].bytes();
    if (bytes.data() != frame_.addresses[id] && !bytes.empty()) {
      std::memcpy(bytes.data(), frame_.addresses[id], bytes.size());
    }
  }
}

}  // namespace mxflow::runtime
