// One partition on the virtual chips.
#include "runtime/virtual-driver/pipeline.h"

#include <algorithm>

#include "dfp-format/accelerator/arithmetic.h"
#include "dfp-format/accelerator/capacity.h"
#include "dfp-format/graph/fusion.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/devices/mxa/driver_api.h"

namespace mxflow::virtual_driver {

Pipeline::Pipeline(const dfp::Mapping& image, size_t partition, int chips, int threads, const Limits& limits,
                   const Faults& faults)
    : faults_(faults) {
  const dfp::Allowance allowance = dfp::Allowance::of(limits);
  const dfp::Allowance untimed{allowance.budget};
  const dfp::LimitScope scope(untimed);
  if (partition >= image.partitions.size()) invalid("the image has no graph {}", partition);
  if (image.chips != chips) invalid("the image is for {} chips, and {} are configured", image.chips, chips);
  const mxa::Dataflow flow(image.partitions);
  const std::vector<dfp::Placement> placements = mxa::placements_of(image.partitions);
  mxa::check_capacity(flow, placements, chips);

  std::vector<int> bits;
  for (size_t index = 0; index < placements.size(); ++index) {
    const mxa::Layer& layer = flow.layers[index];
    if (layer.partition != partition) continue;
    if (layer.weight_count > 0 && ir::head_of(*layer.node).input(1)->is_constant()) {
      invalid("layer {} has weights that are not quantised", quote(layer.name));
    }
    bits.push_back(placements[index].weight_bits);
  }
  ir::Graph graph = image.partitions[partition].graph;
  for (const dfp::TensorType& type : ir::types_of(graph.body().arguments())) {
    inputs_.push_back({mxa::WirePort::of(type)});
    tensors_.emplace_back(type.element, type.sizes());
  }
  for (const Tensor& tensor : tensors_) views_.push_back(tensor.view());
  for (const ir::Value* result : graph.body().results()) outputs_.push_back({mxa::WirePort::of(result->type())});

  mxa::expand_weights(graph, bits);
  mxa::round_feature_maps(graph);
  stream_ = std::move(
      runtime::cpu::make_device(runtime::cpu::chosen_isa())->prepare(graph)->open_streams(1, threads, allowance)[0]);
  stream_->prepare(views_);
}

const mxa::WirePort& Pipeline::input(size_t flow) const {
  if (flow >= inputs_.size()) invalid("there is no input port {}", flow);
  return inputs_[flow].port;
}

const mxa::WirePort& Pipeline::output(size_t flow) const {
  if (flow >= outputs_.size()) invalid("there is no output port {}", flow);
  return outputs_[flow].port;
}

void Pipeline::enable(bool is_enabled) {
  const std::lock_guard lock(mutex_);
  is_enabled_ = is_enabled;
  changed_.notify_all();
}

void Pipeline::resize_queue(bool of_outputs, int size) {
  if (size < 1) invalid("a queue cannot hold {} frames", size);
  const std::lock_guard lock(mutex_);
  (of_outputs ? output_queue_size_ : input_queue_size_) = size;
  changed_.notify_all();
}

Pipeline::Frame Pipeline::Queue::take_spare() {
  if (spares.empty()) return Frame(port.bytes());
  Frame frame = std::move(spares.back());
  spares.pop_back();
  return frame;
}

template <class Ready>
bool Pipeline::wait(std::unique_lock<std::mutex>& lock, int timeout_ms, const Ready& ready) {
  if (timeout_ms < 0 || timeout_ms > mxa::kLongestTimeout) invalid("it cannot wait for {} ms", timeout_ms);
  const auto is_over = [&] { return is_lost_ || !is_enabled_ || ready(); };
  if (timeout_ms == 0) {
    changed_.wait(lock, is_over);
  } else if (!changed_.wait_for(lock, std::chrono::milliseconds(timeout_ms), is_over)) {
    return false;
  }
  if (is_lost_) fail(ErrorKind::kDevice, "the device is lost");
  if (!is_enabled_) invalid("its streams are not enabled");
  return true;
}

bool Pipeline::send(size_t flow, const std::byte* frame, int timeout_ms) {
  const int64_t bytes = input(flow).bytes();
  Queue& queue = inputs_[flow];
  std::unique_lock lock(mutex_);
  if (!wait(lock, timeout_ms, [&] { return queue.frames.size() < input_queue_size_ + output_queue_size_; }))
    return false;
  std::copy_n(frame, bytes, queue.frames.emplace_back(queue.take_spare()).begin());
  changed_.notify_all();
  return true;
}

bool Pipeline::can_compute() const {
  return !is_computing_ && faults_.stalls_after != computed_ &&
         std::none_of(inputs_.begin(), inputs_.end(), [](const Queue& queue) { return queue.frames.empty(); });
}

bool Pipeline::receive(size_t flow, std::byte* frame, int timeout_ms) {
  const int64_t bytes = output(flow).bytes();
  Queue& queue = outputs_[flow];
  std::unique_lock lock(mutex_);
  while (true) {
    if (!wait(lock, timeout_ms, [&] { return !queue.frames.empty() || can_compute(); })) return false;
    if (!queue.frames.empty()) break;
    compute(lock);
  }
  std::copy_n(queue.frames.front().begin(), bytes, frame);
  queue.spares.push_back(std::move(queue.frames.front()));
  queue.frames.pop_front();
  return true;
}

// Others may send meanwhile. After an error the queues are out of step, so the device counts as lost.
void Pipeline::compute(std::unique_lock<std::mutex>& lock) {
  try {
    if (faults_.is_lost_after == computed_) fail(ErrorKind::kDevice, "the device is lost");
    for (size_t flow = 0; flow < inputs_.size(); ++flow) {
      Queue& queue = inputs_[flow];
      queue.port.decode(queue.frames.front().data(), tensors_[flow].elements<float>().data());
      queue.spares.push_back(std::move(queue.frames.front()));
      queue.frames.pop_front();
    }
    is_computing_ = true;
    changed_.notify_all();
    lock.unlock();
    stream_->run(views_, results_);
    lock.lock();
    for (size_t flow = 0; flow < outputs_.size(); ++flow) {
      Queue& queue = outputs_[flow];
      queue.port.encode(results_[flow].elements<float>().data(), queue.frames.emplace_back(queue.take_spare()).data());
    }
  } catch (...) {
    if (!lock.owns_lock()) lock.lock();
    is_lost_ = true;
    changed_.notify_all();
    throw;
  }
  ++computed_;
  is_computing_ = false;
  changed_.notify_all();
}

}  // namespace mxflow::virtual_driver
