// Running frames of one model on the host's CPU.
#include "runtime/engine/executor.h"

#include <algorithm>
#include <cstring>

#include "runtime/engine/layer.h"
#include "runtime/ports.h"

namespace mxflow::runtime {
namespace {

void append(std::string& key, const void* bytes, size_t size) {
  if (size > 0) key.append(static_cast<const char*>(bytes), size);
}

void append(std::string& key, uint64_t number) { append(key, &number, sizeof number); }

bool overlaps(const Tensor& tensor, const TensorView& view) {
  const auto start = reinterpret_cast<uintptr_t>(tensor.bytes().data());
  const auto other = reinterpret_cast<uintptr_t>(view.data);
  return start < other + byte_size(view.type, view.shape) && other < start + tensor.bytes().size();
}

}  // namespace

Executor::Executor(std::shared_ptr<const Schedule> schedule, int threads)
    : schedule_(std::move(schedule)),
      ports_(describe_ports(schedule_->model())),
      pool_(threads),
      table_(schedule_->model().values.size()),
      addresses_(table_.size()),
      set_aside_(ports_.outputs.size()) {
  for (const Slot& constant : schedule_->constants()) {
    table_[constant.id] = &constant;
    addresses_[constant.id] = constant.place.address;
  }
}

void Executor::prepare(std::span<const TensorView> inputs) {
  begin_frame(inputs);
  grow_arena();
}

void Executor::run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs) {
  begin_frame(inputs);
  set_aside_overlapping(inputs, outputs);
  outputs.resize(ports_.outputs.size());
  while (true) {
    grow_arena();
    bind(inputs, outputs);
    Segment& segment = *chain_.back().segment;
    for (Step& step : segment.steps) run_step(step);
    if (segment.awaited.empty()) break;
    find_next_segment();
  }
  collect(outputs);
}

// A first segment's key is 0 and the inputs' shapes.
void Executor::begin_frame(std::span<const TensorView> inputs) {
  check_inputs(ports_, inputs);
  chain_.clear();
  steps_run_ = 0;
  key_.clear();
  append(key_, 0);
  for (const TensorView& input : inputs) {
    append(key_, input.shape.size());
    append(key_, input.shape.data(), input.shape.size_bytes());
  }
  const PlanCache::Entry* entry = plans_.find(key_);
  if (entry == nullptr) {
    entry = &plans_.insert(key_, plan_first_segment(*schedule_, pool_.threads(), table_, inputs), 1);
  }
  chain_.push_back(*entry);
}

// A later segment's key is its forerunner's serial and the contents that the forerunner awaited.
void Executor::find_next_segment() {
  const Segment& previous = *chain_.back().segment;
  key_.clear();
  append(key_, chain_.back().serial);
  for (const dfp::ValueId id : previous.awaited) append(key_, addresses_[id], table_[id]->fact.type.byte_size());
  const PlanCache::Entry* entry = plans_.find(key_);
  if (entry == nullptr) {
    std::vector<dfp::TensorPtr> contents;
    for (const dfp::ValueId id : previous.awaited) {
      const dfp::TensorType& type = table_[id]->fact.type;
      contents.push_back(dfp::share(Tensor(TensorView{type.element, type.sizes(), addresses_[id]})));
    }
    entry = &plans_.insert(key_, plan_next_segment(*schedule_, pool_.threads(), table_, previous, contents),
                           chain_.size() + 1);
  }
  chain_.push_back(*entry);
}

// Values of earlier segments move with the arena.
void Executor::grow_arena() {
  const size_t needed = chain_.back().segment->arena.peak();
  if (needed <= arena_bytes()) return;
  if (chain_.size() == 1) arena_ = Tensor();
  Tensor larger(ElementType::kUint8, dfp::Ints{static_cast<int64_t>(needed)});
  std::copy(arena_.bytes().begin(), arena_.bytes().end(), larger.bytes().begin());
  arena_ = std::move(larger);
  for (size_t index = 0; index + 1 < chain_.size(); ++index) {
    for (const Slot& slot : chain_[index].segment->slots) {
      if (slot.place.kind == Place::Kind::kArena) addresses_[slot.id] = arena_.bytes().data() + slot.place.index;
    }
  }
}

// An output of one frame may be an input of the next. It then trades places with a spare tensor, and stays whole.
void Executor::set_aside_overlapping(std::span<const TensorView> inputs, std::vector<Tensor>& outputs) {
  const auto is_read = [&](const Tensor& tensor) {
    return std::any_of(inputs.begin(), inputs.end(), [&](const TensorView& input) { return overlaps(tensor, input); });
  };
  if (set_aside_.size() < outputs.size()) set_aside_.resize(outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (!is_read(outputs[port])) continue;
    if (is_read(set_aside_[port])) {
      invalid("an input lies in output {} of a frame before the last; copy it first", port);
    }
    std::swap(outputs[port], set_aside_[port]);
  }
}

void Executor::shape_like(Tensor& tensor, const dfp::TensorType& type) {
  sizes_.clear();
  for (const dfp::Dim dim : *type.shape) sizes_.push_back(dim.number());
  tensor.resize(type.element, sizes_);
}

void Executor::bind(std::span<const TensorView> inputs, std::vector<Tensor>& outputs) {
  for (const Slot& slot : chain_.back().segment->slots) {
    table_[slot.id] = &slot;
    const size_t index = slot.place.index;
    switch (slot.place.kind) {
      case Place::Kind::kFixed:
        addresses_[slot.id] = slot.place.address;
        break;
      case Place::Kind::kInput:
        addresses_[slot.id] = inputs[index].data;
        break;
      case Place::Kind::kArena:
        addresses_[slot.id] = arena_.bytes().data() + index;
        break;
      case Place::Kind::kOutput:
        // Views of the value that owns the buffer have its size, so only the first of them can move it.
        shape_like(outputs[index], slot.fact.type);
        addresses_[slot.id] = outputs[index].bytes().data();
        break;
    }
  }
}

void Executor::run_step(Step& step) {
  step_inputs_.clear();
  step_outputs_.clear();
  for (const dfp::ValueId id : step.inputs) step_inputs_.push_back(id == dfp::kNoValue ? nullptr : addresses_[id]);
  for (const dfp::ValueId id : step.outputs()) step_outputs_.push_back(const_cast<void*>(addresses_[id]));
  const Buffers buffers{step_inputs_, step_outputs_, arena_.bytes().data() + step.scratch_offset, &pool_};
  const dfp::Node& node = *step.instructions[0].node;
  const auto run_kernel = [&] {
    with_context([&] { return dfp::describe_node(node.op, node.origins); }, [&] { step.kernel.run(buffers); });
  };
  if (!observer_) {
    run_kernel();
    return;
  }
  if (!step.layer) step.layer = describe_layer(step, table_);
  const auto start = std::chrono::steady_clock::now();
  run_kernel();
  observer_({steps_run_++, *step.layer, start, std::chrono::steady_clock::now()});
}

// Outputs that no kernel wrote in place are copied: inputs, constants and repeats.
void Executor::collect(std::vector<Tensor>& outputs) {
  for (size_t port = 0; port < outputs.size(); ++port) {
    const dfp::ValueId id = schedule_->model().body.results[port];
    shape_like(outputs[port], table_[id]->fact.type);
    const std::span<std::byte> bytes = outputs[port].bytes();
    if (bytes.data() != addresses_[id] && !bytes.empty()) std::memcpy(bytes.data(), addresses_[id], bytes.size());
  }
}

}  // namespace mxflow::runtime
