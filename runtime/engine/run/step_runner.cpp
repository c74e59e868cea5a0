// Running the steps of a plan.
#include "runtime/engine/run/step_runner.h"

#include <hwy/base.h>

#if HWY_IS_ASAN
#include <sanitizer/asan_interface.h>
#endif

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
  try {
    for (const Step& step : segment.steps) {
      frame_.observer ? run_observed(step, segment.layers[&step - segment.steps.data()], arena) : run_step(step, arena);
      frame_.interruption.check();
    }
    await_commands();
  } catch (...) {
    if (frame_.queue) frame_.queue->drain();
    has_transfers_ = has_commands_ = false;
    throw;
  }
}

void StepRunner::await_transfers() {
  if (has_transfers_) await_commands();
}

void StepRunner::await_commands() {
  if (!has_commands_) return;
  has_transfers_ = has_commands_ = false;
  frame_.queue->wait();
  frame_.interruption.check();
}

void StepRunner::run_observed(const Step& step, std::optional<Layer>& layer, std::span<std::byte> arena) {
  using Clock = std::chrono::steady_clock;
  if (!layer) layer = describe_layer(step, frame_.schedule, frame_.values.known);
  const Clock::time_point start = Clock::now();
  std::optional<Clock::duration> queued;
  if (std::holds_alternative<HostWork>(step.work)) {
    run_step(step, arena);
  } else {
    queued = frame_.queue->time([&] { run_step(step, arena); });
    has_transfers_ = has_commands_ = false;
  }
  const Clock::time_point end = Clock::now();
  frame_.observer({step.id, *layer, queued ? end - *queued : start, end});
}

void StepRunner::run_step(const Step& step, std::span<std::byte> arena) {
  if (const auto* host = std::get_if<HostWork>(&step.work)) return run_on_host(step, *host, arena);
  if (const auto* transfer = std::get_if<Transfer>(&step.work)) {
    void* address = const_cast<void*>(frame_.addresses[transfer->value]);
    has_transfers_ = has_commands_ = true;
    return transfer->is_upload ? frame_.queue->upload(address, transfer->remote)
                               : frame_.queue->download(transfer->remote, address);
  }
  const auto& remote = std::get<RemoteWork>(step.work);
  if (remote.kernel->check) await_transfers();
  in_context(step, [&] {
    if (remote.kernel->check)
      remote.kernel->check(frame_.addresses[inputs_of(step.instructions)[remote.kernel->checked_operand]]);
    has_commands_ = true;
    remote.kernel->enqueue(*frame_.queue, {remote.inputs, remote.outputs, remote.scratch});
  });
}

// A download may be its operand, and an upload may still read where its result goes.
void StepRunner::run_on_host(const Step& step, const HostWork& work, std::span<std::byte> arena) {
  await_transfers();
  Buffers buffers{.scratch = arena.data() + work.scratch_offset, .pool = &frame_.pool};
  if (frame_.state != nullptr) {
    in_context(step,
               [&] { frame_.state->place(step.instructions[0], frame_.values.known, frame_.addresses, buffers); });
  }
  inputs_.clear();
  outputs_.clear();
  const std::span<const ValueId> inputs = inputs_of(step.instructions);
  const std::span<const ValueId> outputs = step.instructions.back().outputs;
  for (const ValueId id : inputs) inputs_.push_back(id == kNoValue ? nullptr : frame_.addresses[id]);
  for (const ValueId id : outputs) outputs_.push_back(const_cast<void*>(frame_.addresses[id]));
  buffers.inputs = inputs_;
  buffers.outputs = outputs_;
  if (step.instructions[0].op.signature().is_random) buffers.draw = {frame_.seed, frame_.draws[outputs[0]]++};
  const OpenParts open(arena);
  for (const std::span<const ValueId> ids : {inputs, outputs}) {
    for (const ValueId id : ids) {
      if (kIsChecked && id != kNoValue) open.add(frame_.addresses[id], frame_.values.known[id]->bytes);
    }
  }
  open.add(buffers.scratch, work.kernel->scratch_bytes);
  in_context(step, [&] { work.kernel->run(buffers); });
}

}  // namespace mxflow::runtime
