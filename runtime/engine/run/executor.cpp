// Running frames of one model on the host's CPU.
#include "runtime/engine/run/executor.h"

#include <algorithm>

#include "runtime/engine/plan/ports.h"

namespace mxflow::runtime {

Executor::Executor(std::shared_ptr<const Schedule> schedule, int threads)
    : schedule_(std::move(schedule)),
      ports_(schedule_->ports()),
      frame_(*schedule_, threads),
      body_(frame_, schedule_->body(), 0),
      port_memory_(ports_.inputs.size(), ports_.outputs.size()),
      outputs_(ports_.outputs.size()) {}

OutputShapes Executor::prepare(std::span<const TensorView> inputs) {
  check_inputs(ports_, inputs);
  return body_.prepare(inputs);
}

void Executor::run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) {
  frame_.interruption = Interruption(options);
  check_inputs(ports_, inputs);
  port_memory_.separate(inputs, outputs);
  outputs.resize(ports_.outputs.size());
  frame_.outputs = outputs;
  for (size_t port = 0; port < outputs.size(); ++port) outputs_[port] = &outputs[port];
  try {
    body_.run(inputs, outputs_);
  } catch (...) {
    // What a frame that was too large has taken must not stand in the next one's way.
    for (auto& [depth, level] : frame_.levels) level.clear();
    std::for_each(outputs.begin(), outputs.end(), dfp::Budget::release);
    throw;
  }
  std::for_each(outputs.begin(), outputs.end(), dfp::Budget::release);
}

void Executor::seed(uint64_t seed) {
  frame_.seed = seed;
  std::fill(frame_.draws.begin(), frame_.draws.end(), 0);
}

}  // namespace mxflow::runtime
