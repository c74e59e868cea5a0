// Running a program on ONNX Runtime's tensors.
#pragma once

#include <mutex>

#include "bindings/provider/lent_threads.h"
#include "mxflow/runtime.h"

namespace mxflow::runtime {
class Schedule;
}

namespace mxflow::provider {

class Runner {
 public:
  // Packs the weights. `threads` must outlive it.
  Runner(const Host& host, LentThreads& threads, const Program& program, SessionOptions options);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  const ModelInfo& ports() const { return ports_; }
  // As Session::device_note.
  const std::string& device_note() const { return device_note_; }

  // Before the first run.
  void connect(const Places& inputs, const Places& outputs);
  // Any threads may call it at once. Each gets a lane of its own.
  void run(OrtKernelContext* context);

 private:
  class Lane;

  std::unique_ptr<Lane> take_lane(int threads);

  Host host_;
  LentThreads& threads_;
  ModelInfo ports_;
  std::string device_note_;
  std::shared_ptr<const runtime::Schedule> schedule_;
  dfp::Allowance allowance_;
  std::vector<size_t> input_places_;  // By port.
  std::vector<size_t> output_places_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> idle_;
};

}  // namespace mxflow::provider
