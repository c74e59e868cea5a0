// Running frames of one model on the host's CPU.
#include "runtime/engine/executor.h"

#include <algorithm>

#include "runtime/ports.h"

namespace mxflow::runtime {
namespace {

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<> is_before;
  return !a.empty() && !b.empty() && is_before(a.data(), b.data() + b.size()) &&
         is_before(b.data(), a.data() + a.size());
}

bool overlaps(const Tensor& tensor, const TensorView& view) {
  return overlap(tensor.memory(), {static_cast<const std::byte*>(view.data), byte_size(view.type, view.shape)});
}

void require_apart(const std::vector<Tensor>& outputs) {
  for (size_t port = 0; port < outputs.size(); ++port) {
    for (size_t other = 0; outputs[port].is_borrowed() && other < outputs.size(); ++other) {
      if (other != port && overlap(outputs[port].memory(), outputs[other].memory())) {
        invalid("the buffers of outputs {} and {} overlap", port, other);
      }
    }
  }
}

}  // namespace

Executor::Executor(std::shared_ptr<const Schedule> schedule, int threads)
    : schedule_(std::move(schedule)),
      ports_(describe_ports(schedule_->model())),
      frame_(*schedule_, threads),
      body_(frame_, schedule_->body(), 0),
      set_aside_(ports_.outputs.size()) {}

OutputShapes Executor::prepare(std::span<const TensorView> inputs) {
  check_inputs(ports_, inputs);
  return body_.prepare(inputs);
}

void Executor::run(std::span<const TensorView> inputs, std::vector<Tensor>& outputs, const RunOptions& options) {
  frame_.interruption = Interruption(options);
  check_inputs(ports_, inputs);
  require_apart(outputs);
  set_aside_overlapping(inputs, outputs);
  outputs.resize(ports_.outputs.size());
  try {
    body_.run(inputs, outputs);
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

// An output of one frame may be an input of the next. It then trades places with a spare tensor, and stays whole.
void Executor::set_aside_overlapping(std::span<const TensorView> inputs, std::vector<Tensor>& outputs) {
  const auto is_read = [&](const Tensor& tensor) {
    return std::any_of(inputs.begin(), inputs.end(), [&](const TensorView& input) { return overlaps(tensor, input); });
  };
  if (set_aside_.size() < outputs.size()) set_aside_.resize(outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port) {
    if (!is_read(outputs[port])) continue;
    if (outputs[port].is_borrowed()) invalid("the buffer of output {} overlaps an input", port);
    if (is_read(set_aside_[port])) {
      invalid("an input lies in output {} of a frame before the last; copy it first", port);
    }
    std::swap(outputs[port], set_aside_[port]);
  }
}

}  // namespace mxflow::runtime
