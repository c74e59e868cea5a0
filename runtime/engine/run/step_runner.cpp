// Running the steps of a plan.
#include "runtime/engine/run/step_runner.h"
#include "runtime/engine/plan/arena_layout.h"

#include <hwy/base.h>

#if HWY_IS_ASAN
#include <sanitizer/asan_interface.h>
#endif

#include <algorithm>
#include <utility>

#include "runtime/engine/run/layer.h"
#include "runtime/engine/run/state_store.h"

namespace mxflow::runtime {
namespace {

constexpr bool kIsChecked = HWY_IS_ASAN;

// AddressSanitizer sees the arena as one block, so for a kernel's run all but the kernel's own parts is closed.
class OpenParts {
 public:
  explicit OpenParts(std::span<std::byte> arena) : arena_(arena) { set(arena_, false); }
  ~OpenParts() { set(arena_, true); }
  OpenParts(const OpenParts&) = delete;
  OpenParts& operator=(const OpenParts&) = delete;

  void add(const void* start, size_t bytes) const {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(arena_.data());
    if (offset < arena_.size()) set(arena_.subspan(offset, bytes), true);
  }

 private:
  static void set([[maybe_unused]] std::span<std::byte> part, [[maybe_unused]] bool is_open) {
#if HWY_IS_ASAN
    (is_open ? __asan_unpoison_memory_region : __asan_poison_memory_region)(part.data(), part.size());
#endif
  }

  std::span<std::byte> arena_;
};

template <class Body>
void in_context(const Step& step, const Body& body) {
  with_context([&] { return step.instructions[0].describe(); }, body);
}

}  // namespace

void StepRunner::run(Segment& segment, std::span<std::byte> arena) {
  if (frame_.observer) segment.layers.resize(segment.steps.size());
  thread_stride_ = segment.thread_bytes;
  try {
    for (const Step& step : segment.steps) {
      frame_.observer ? run_observed(step, segment.layers[&step - segment.steps.data()], arena) : run_step(step, arena);
      frame_.interruption.check();
    }
    await_commands();
  } catch (...) {
    if (frame_.queue) frame_.queue->drain();
    forget_commands();
    throw;
  }
}

void StepRunner::forget_commands() {
  has_downloads_ = has_commands_ = false;
  uploads_.clear();
}

void StepRunner::await_commands() {
  if (!has_commands_) return;
  forget_commands();
  frame_.queue->wait();
  frame_.interruption.check();
}

void StepRunner::run_observed(const Step& step, std::optional<Layer>& layer, std::span<std::byte> arena) {
  using Clock = std::chrono::steady_clock;
  if (const auto* delivery = std::get_if<Delivery>(&step.work); delivery && delivery->target.bytes == 0) return;
  if (!layer) layer = describe_layer(step, frame_.schedule, frame_.values.known);
  const Clock::time_point start = Clock::now();
  std::optional<Clock::duration> queued;
  if (std::holds_alternative<HostWork>(step.work)) {
    run_step(step, arena);
  } else {
    queued = frame_.queue->time([&] { run_step(step, arena); });
    forget_commands();
  }
  const Clock::time_point end = Clock::now();
  frame_.observer({step.id, *layer, queued ? end - *queued : start, end});
}

void StepRunner::run_step(const Step& step, std::span<std::byte> arena) {
  if (const auto* host = std::get_if<HostWork>(&step.work)) return run_on_host(step, *host, arena);
  if (const auto* remote = std::get_if<RemoteWork>(&step.work)) return run_remotely(step, *remote);
  if (const auto* transfer = std::get_if<Transfer>(&step.work)) {
    if (transfer->is_upload) return upload(transfer->value, transfer->remote);
    has_downloads_ = has_commands_ = true;
    return frame_.queue->download(resolve(transfer->remote, transfer->value),
                                  const_cast<void*>(frame_.addresses[transfer->value]));
  }
  const auto& delivery = std::get<Delivery>(step.work);
  if (delivery.target.bytes == 0) return;
  if (delivery.source.bytes == 0) return upload(delivery.value, delivery.target);
  has_commands_ = true;
  frame_.queue->copy(resolve(delivery.source, delivery.value), delivery.target, {delivery.target.bytes});
}

RemotePlace StepRunner::resolve(RemotePlace place, ValueId id, int64_t room) const {
  if (place.is_port) place.buffer = const_cast<void*>(frame_.handles[id]);
  place.room = room;
  return place;
}

void StepRunner::upload(ValueId id, const RemotePlace& target) {
  const auto start = reinterpret_cast<uintptr_t>(frame_.addresses[id]);
  uploads_.emplace_back(start, start + target.bytes);
  has_commands_ = true;
  frame_.queue->upload(frame_.addresses[id], target);
}

bool StepRunner::is_being_uploaded(const void* start, size_t bytes) const {
  const auto first = reinterpret_cast<uintptr_t>(start);
  return std::ranges::any_of(uploads_, [&](const auto& source) {
    return std::max(first, source.first) < std::min(first + bytes, source.second);
  });
}

void StepRunner::run_remotely(const Step& step, const RemoteWork& work) {
  const RemoteKernel& kernel = *work.kernel;
  const std::span<const ValueId> inputs = inputs_of(step.instructions);
  const std::span<const ValueId> outputs = step.instructions.back().outputs;
  if (kernel.check && has_downloads_) await_commands();
  in_context(step, [&] {
    if (kernel.check) kernel.check(frame_.addresses[inputs[kernel.checked_operand]]);
    Buffers rooms;
    if (frame_.state != nullptr) frame_.state->place(step.instructions[0], frame_, rooms);
    remote_inputs_.clear();
    remote_outputs_.clear();
    for (size_t index = 0; index < inputs.size(); ++index) {
      remote_inputs_.push_back(resolve(work.inputs[index], inputs[index], rooms.room_of(index)));
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      remote_outputs_.push_back(resolve(work.outputs[index], outputs[index], rooms.output_room));
    }
    has_commands_ = true;
    kernel.enqueue(*frame_.queue, {remote_inputs_, remote_outputs_, work.scratch});
  });
}

void StepRunner::run_on_host(const Step& step, const HostWork& work, std::span<std::byte> arena) {
  const size_t end = arena.size() / ArenaLayout::kAlignment * ArenaLayout::kAlignment;
  Buffers buffers{.scratch = arena.data() + work.scratch_offset,
                  .pool = &frame_.pool,
                  .thread_scratch = arena.data() + (end - thread_stride_ * frame_.pool.threads()),
                  .thread_stride = thread_stride_};
  // A download may be its operand, and an upload may still read where it writes.
  const auto is_read = [&](ValueId id) {
    return is_being_uploaded(frame_.addresses[id], frame_.values.known[id]->bytes);
  };
  if (has_commands_ && (has_downloads_ || is_being_uploaded(buffers.scratch, work.kernel->scratch_bytes) ||
                        std::ranges::any_of(step.instructions.back().outputs, is_read))) {
    await_commands();
  }
  if (frame_.state != nullptr) in_context(step, [&] { frame_.state->place(step.instructions[0], frame_, buffers); });
  inputs_.clear();
  outputs_.clear();
  const std::span<const ValueId> inputs = inputs_of(step.instructions);
  const std::span<const ValueId> outputs = step.instructions.back().outputs;
  for (const ValueId id : inputs) inputs_.push_back(id == kNoValue ? nullptr : frame_.addresses[id]);
  for (const ValueId id : outputs) outputs_.push_back(const_cast<void*>(frame_.addresses[id]));
  buffers.inputs = inputs_;
  buffers.outputs = outputs_;
  if (step.instructions[0].op.signature().is_random) buffers.draw = {frame_.seed, frame_.draws[outputs[0]]++};
  // A driver's thread may be reading the arena for an upload.
  const OpenParts open(kIsChecked && !uploads_.empty() ? std::span<std::byte>() : arena);
  for (const std::span<const ValueId> ids : {inputs, outputs}) {
    for (const ValueId id : ids) {
      if (kIsChecked && id != kNoValue) open.add(frame_.addresses[id], frame_.values.known[id]->bytes);
    }
  }
  open.add(buffers.scratch, work.kernel->scratch_bytes);
  for (int thread = 0; kIsChecked && thread < frame_.pool.threads(); ++thread) {
    open.add(buffers.thread_scratch + thread * thread_stride_, work.kernel->thread_bytes);
  }
  in_context(step, [&] { work.kernel->run(buffers); });
}

}  // namespace mxflow::runtime
