// MxAcclMT: a queue of frames for each stream, each of which is computed on a thread of its own.
#include "bindings/memryx/model.h"
#include "memx/accl/MxAcclMT.h"

namespace mxflow::memryx {
namespace {

void require_pointers(const std::vector<float*>& pointers, const std::vector<Wire>& wires, const char* side) {
  if (pointers.size() == wires.size() && std::ranges::count(pointers, nullptr) == 0) return;
  refuse("the model needs a buffer for each of its ", side, ", which number ", std::to_string(wires.size()));
}

}  // namespace

struct MxAcclMT::Queues {
  struct Frame {
    bool is_done = false;
    std::vector<Tensor> tensors;
    std::exception_ptr error;
    std::jthread worker;
  };
  using Queue = std::deque<std::unique_ptr<Frame>>;

  template <class Ready>
  bool await(std::unique_lock<std::mutex>& lock, int32_t timeout, const Ready& ready) {
    if (timeout < 0) refuse("a timeout cannot be ", std::to_string(timeout));
    if (timeout > 0) return changed.wait_for(lock, std::chrono::milliseconds(timeout), ready);
    changed.wait(lock, ready);
    return true;
  }

  void compute(Model& model, Frame& frame) {
    try {
      frame.tensors = model.after(run_frame(model.session(), model.before(std::move(frame.tensors))));
    } catch (...) {
      frame.error = std::current_exception();
    }
    const std::lock_guard lock(mutex);
    frame.is_done = true;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::pair<int, int>, Queue> frames;  // By model and stream. It comes last, so that the workers end first.
};

std::shared_ptr<MxAcclMT::Queues> MxAcclMT::make_queues() { return std::make_shared<Queues>(); }

bool MxAcclMT::send(const std::vector<float*>& inputs, int model_id, int stream_id, const bool* channel_first,
                    int32_t timeout) {
  Model& target = model(model_id);
  target.begin();
  require_pointers(inputs, target.inputs(), "inputs");
  auto frame = std::make_unique<Queues::Frame>();
  target.shape_inputs(frame->tensors);
  for (size_t port = 0; port < inputs.size(); ++port) {
    const FeatureMap map(target.inputs()[port], frame->tensors[port]);
    channel_first != nullptr ? map.set_data(inputs[port], *channel_first) : map.set_data(inputs[port]);
  }
  std::unique_lock lock(queues_->mutex);
  Queues::Queue& queue = queues_->frames[{model_id, stream_id}];
  const size_t depth = target.session().streams() + 2;
  const auto has_room = [&] { return queue.size() < depth || queue[queue.size() - depth]->is_done; };
  if (!queues_->await(lock, timeout, has_room)) return false;
  if (queue.size() >= depth) queue[queue.size() - depth]->worker = {};
  frame->worker = std::jthread(&Queues::compute, queues_.get(), std::ref(target), std::ref(*frame));
  queue.push_back(std::move(frame));
  return true;
}

bool MxAcclMT::receive(const std::vector<float*>& outputs, int model_id, int stream_id, const bool* channel_first,
                       int32_t timeout) {
  const Model& target = model(model_id);
  require_pointers(outputs, target.outputs(), "outputs");
  std::unique_lock lock(queues_->mutex);
  Queues::Queue& queue = queues_->frames[{model_id, stream_id}];
  if (!queues_->await(lock, timeout, [&] { return !queue.empty() && queue.front()->is_done; })) return false;
  const std::unique_ptr<Queues::Frame> frame = std::move(queue.front());
  queue.pop_front();
  lock.unlock();
  if (frame->error) std::rethrow_exception(frame->error);
  for (size_t port = 0; port < outputs.size(); ++port) {
    const FeatureMap map(target.outputs()[port], frame->tensors[port]);
    channel_first != nullptr ? map.get_data(outputs[port], *channel_first) : map.get_data(outputs[port]);
  }
  return true;
}

}  // namespace mxflow::memryx
