// Running frames of one model on the host's CPU.
#include "runtime/engine/run/executor.h"

#include <algorithm>

#include "runtime/engine/plan/ports.h"
#include "runtime/engine/run/state_store.h"

namespace mxflow::runtime {

Executor::Executor(std::shared_ptr<const Schedule> schedule, int threads, ThreadPool::Workers workers)
    : schedule_(std::move(schedule)),
      ports_(schedule_->ports()),
      frame_(*schedule_, threads, workers),
      body_(frame_, schedule_->body(), 0),
      port_memory_(ports_.inputs.size(), ports_.outputs.size()),
      outputs_(ports_.outputs.size()),
      gpu_ports_(*schedule_) {}

OutputShapes Executor::prepare(std::span<const TensorView> inputs) {
  check_inputs(ports_, inputs);
  return body_.prepare(inputs);
}

void Executor::run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) {
  frame_.interruption = Interruption(options);
  frame_.state = options.state != nullptr ? &StateStore::of(*options.state) : nullptr;
  std::ranges::fill(outputs_, nullptr);
  remote_.clear();
  if (options.gpu != nullptr) inputs = gpu_ports_.bind_inputs(*options.gpu, inputs, remote_);
  if (frame_.state == nullptr) return run_body(inputs, outputs, options.gpu);
  StateStore& state = *frame_.state;
  const StateStore::Claim claim(state);
  try {
    run_with_state(state.begin(*schedule_, inputs, outputs_, remote_), outputs, options.gpu);
    // The caller loses the results of a frame that it has asked to end, so that must not count.
    frame_.interruption.check_thoroughly();
    state.commit();
  } catch (...) {
    state.abandon();
    throw;
  }
}

void Executor::run_with_state(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, GpuPorts* gpu) try {
  run_body(inputs, outputs, gpu);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kInvalid) throw;
  invalid("{}{}", error.what(), frame_.state->describe_guess());
}

void Executor::run_body(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, GpuPorts* gpu) {
  check_inputs(ports_, inputs);
  if (gpu != nullptr) gpu_ports_.bind_outputs(*gpu, outputs_, remote_);
  if (gpu != nullptr && frame_.queue) frame_.queue->follow_default_stream();
  port_memory_.separate(inputs, outputs, remote_.sides().arguments);
  outputs.resize(ports_.outputs.size());
  frame_.outputs = outputs;
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (outputs_[port] == nullptr) outputs_[port] = &outputs[port];
  }
  try {
    body_.run(inputs, outputs_, remote_);
  } catch (...) {
    // What a frame that was too large has taken must not stand in the next one's way.
    for (auto& [depth, level] : frame_.levels) level.clear();
    std::for_each(outputs.begin(), outputs.end(), dfp::Budget::release);
    throw;
  }
  for (size_t port = 0; port < outputs.size(); ++port) {
    Tensor& output = outputs[port];
    dfp::Budget::release(output);
    if (outputs_[port] != &output && !output.bytes().empty()) output.resize(output.type(), std::array<int64_t, 1>{});
  }
}

void Executor::seed(uint64_t seed) {
  frame_.seed = seed;
  std::fill(frame_.draws.begin(), frame_.draws.end(), 0);
}

}  // namespace mxflow::runtime
