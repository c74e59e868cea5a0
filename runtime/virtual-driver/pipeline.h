// One partition on the virtual chips: its queues of frames, and the arithmetic between them.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "dfp-format/accelerator/wire.h"
#include "dfp-format/graph/program.h"
#include "mxflow/runtime.h"
#include "runtime/virtual-driver/faults.h"

namespace mxflow::virtual_driver {

// It has no thread: a frame is computed by whoever first waits for one of its outputs. Any threads may use it at once.
class Pipeline {
 public:
  // Throws unless the whole image fits that many chips.
  Pipeline(const dfp::Mapping& image, size_t partition, int chips, int threads, const Limits& limits,
           const Faults& faults);

  // These two throw for a port that does not exist.
  const mxa::WirePort& input(size_t flow) const;
  const mxa::WirePort& output(size_t flow) const;

  // Disabling it ends all waits.
  void enable(bool is_enabled);
  // In frames. Both queues together bound the frames in flight.
  void resize_queue(bool of_outputs, int size);

  // These two return false at the timeout.
  bool send(size_t flow, const std::byte* frame, int timeout_ms);
  bool receive(size_t flow, std::byte* frame, int timeout_ms);

 private:
  using Frame = std::vector<std::byte>;

  // It keeps the buffers of past frames for later ones.
  struct Queue {
    mxa::WirePort port;
    std::deque<Frame> frames;
    std::vector<Frame> spares;

    Frame take_spare();
  };

  template <class Ready>
  bool wait(std::unique_lock<std::mutex>& lock, int timeout_ms, const Ready& ready);
  bool can_compute() const;
  void compute(std::unique_lock<std::mutex>& lock);

  Faults faults_;
  std::unique_ptr<Stream> stream_;
  std::vector<Tensor> tensors_;
  std::vector<TensorView> views_;
  std::vector<Tensor> results_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Queue> inputs_;
  std::vector<Queue> outputs_;
  size_t input_queue_size_ = 4;
  size_t output_queue_size_ = 4;
  bool is_enabled_ = false;
  bool is_computing_ = false;
  bool is_lost_ = false;
  int64_t computed_ = 0;
};

}  // namespace mxflow::virtual_driver
