// Running the steps of a plan.
#include "runtime/engine/step_runner.h"

#include <utility>

#include "runtime/engine/layer.h"

namespace mxflow::runtime {
namespace {

template <class Body>
void in_context(const Step& step, const Body& body) {
  const dfp::Node& node = *step.instructions[0].node;
  with_context([&] { return dfp::describe_node(node.op, node.origins); }, body);
}

}  // namespace

void StepRunner::run(std::span<Step> steps, std::byte* arena) {
  try {
    for (Step& step : steps) {
      frame_.observer ? run_observed(step, arena) : run_step(step, arena);
      frame_.interruption.check();
    }
    await_transfers();
  } catch (...) {
    if (frame_.queue) frame_.queue->drain();
    has_transfers_ = false;
    throw;
  }
}

void StepRunner::await_transfers() {
  if (std::exchange(has_transfers_, false)) frame_.queue->wait();
}

void StepRunner::run_observed(Step& step, std::byte* arena) {
  using Clock = std::chrono::steady_clock;
  if (!step.layer) step.layer = describe_layer(step, frame_.schedule, frame_.table);
  const Clock::time_point start = Clock::now();
  std::optional<Clock::duration> queued;
  if (std::holds_alternative<HostWork>(step.work)) {
    run_step(step, arena);
  } else {
    queued = frame_.queue->time([&] { run_step(step, arena); });
    has_transfers_ = false;
  }
  const Clock::time_point end = Clock::now();
  frame_.observer({step.id, *step.layer, queued ? end - *queued : start, end});
}

void StepRunner::run_step(const Step& step, std::byte* arena) {
  if (const auto* host = std::get_if<HostWork>(&step.work)) return run_on_host(step, *host, arena);
  if (const auto* transfer = std::get_if<Transfer>(&step.work)) {
    void* address = const_cast<void*>(frame_.addresses[transfer->value]);
    has_transfers_ = true;
    return transfer->is_upload ? frame_.queue->upload(address, transfer->remote)
                               : frame_.queue->download(transfer->remote, address);
  }
  const auto& remote = std::get<RemoteWork>(step.work);
  if (remote.kernel.check) await_transfers();
  in_context(step, [&] {
    if (remote.kernel.check) remote.kernel.check(frame_.addresses[step.inputs[remote.kernel.checked_operand]]);
    remote.kernel.enqueue(*frame_.queue, remote.inputs, remote.outputs);
  });
}

// A download may be its operand, and an upload may still read where its result goes.
void StepRunner::run_on_host(const Step& step, const HostWork& work, std::byte* arena) {
  await_transfers();
  inputs_.clear();
  outputs_.clear();
  for (const dfp::ValueId id : step.inputs) inputs_.push_back(id == dfp::kNoValue ? nullptr : frame_.addresses[id]);
  for (const dfp::ValueId id : step.outputs()) outputs_.push_back(const_cast<void*>(frame_.addresses[id]));
  Buffers buffers{inputs_, outputs_, arena + work.scratch_offset, &frame_.pool};
  const dfp::Node& node = *step.instructions[0].node;
  if (node.op.signature().is_random) buffers.draw = {frame_.seed, frame_.draws[node.outputs[0]]++};
  in_context(step, [&] { work.kernel.run(buffers); });
}

}  // namespace mxflow::runtime
